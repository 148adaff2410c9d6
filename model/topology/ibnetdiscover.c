/*
 * The output of ibnetdiscover. By default it has a record for each device:
 *
 *   Switch 64 "S-0002c90300000001"  # "leaf1" enhanced port 0 lid 7 lmc 0
 *   [3]  "H-0002c90300000020"[1](2c90300000021)  # "gpu01 mlx5_0" lid 9 4xNDR
 *
 * and with -p a line for each port:
 *
 *   SW 7 3 0x0002c90300000001 4x NDR - CA 9 1 0x0002c90300000021 ( 'leaf1' - 'gpu01 mlx5_0' )
 */
#include "common/base/array.h"
#include "model/topology/subnet.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

struct reader {
    struct subnet subnet;
    struct subnet_port record; /* the device whose ports are being listed */
    bool has_record;
};

static const char *const record_words[] = {"Switch", "Ca", "Hca", "Rt"};
static const char *const port_words[] = {"SW", "CA", "RT"};

/* Whether the line is one of the words, a number, and then something that starts with `next`. */
static bool starts_like(const char *line, const char *const *words, size_t word_count,
                        const char *next)
{
    const size_t length = strcspn(line, BLANKS "\n");
    const char *number = line + length + strspn(line + length, BLANKS);
    const char *rest = number + strspn(number, DIGITS);

    rest += strspn(rest, BLANKS);
    for (size_t i = 0; i < word_count; i++) {
        if (strlen(words[i]) == length && strncasecmp(line, words[i], length) == 0)
            return isdigit((unsigned char)*number) && (!next || strspn(rest, next) > 0);
    }
    return false;
}

static bool recognise_ibnetdiscover(const struct source *source)
{
    for (const char *line = source->bytes; *(line += strspn(line, BLANKS "\r\n"));
         line = strchrnul(line, '\n')) {
        if (starts_like(line, record_words, COUNT_OF(record_words), "\"") ||
            starts_like(line, port_words, COUNT_OF(port_words), DIGITS))
            return true;
    }
    return false;
}

/* The payload rate of text such as "4xNDR" or "4x EDR"; 0 if it is none. */
static double parse_speed(const char *text)
{
    char *name;
    const unsigned long lanes = strtoul(text, &name, 10);

    if (tolower((unsigned char)*name) != 'x')
        return 0;
    return subnet_speed_bps(lanes, name + 1 + strspn(name + 1, BLANKS));
}

/* The take_ functions skip blanks, and move past what they read. */
static bool take_text(char **text, const char *expected)
{
    *text += strspn(*text, BLANKS);
    if (strncasecmp(*text, expected, strlen(expected)) != 0)
        return false;
    *text += strlen(expected);
    return true;
}

static bool take_number(char **text, int base, uint64_t *number)
{
    const char *start = *text + strspn(*text, BLANKS);

    *number = strtoull(start, text, base);
    return *text != start;
}

static bool take_port_number(char **text, struct subnet_port *port)
{
    uint64_t number;
    const bool ok = take_number(text, 10, &number);

    port->number = (uint32_t)number;
    return ok;
}

static void skip_word(char **text)
{
    *text += strspn(*text, BLANKS);
    *text += strcspn(*text, BLANKS);
}

/* The next "S-GUID" or "H-GUID". */
static bool take_device(char **text, struct subnet_port *port)
{
    *text = strchrnul(*text, '"');
    port->is_switch = take_text(text, "\"S-");
    return (port->is_switch || take_text(text, "\"H-") || take_text(text, "\"R-")) &&
           take_number(text, 16, &port->guid) && take_text(text, "\"");
}

/* What stands between the first and the last of these quotes, which may hold more of them. */
static const char *take_description(char **text, char quote)
{
    char *first = strchr(*text, quote);
    char *last = strrchr(*text, quote);

    if (!first || first == last)
        return "";
    *last = '\0';
    *text = last + 1;
    return first + 1;
}

static bool read_record(struct reader *reader, char *text, struct error *error)
{
    if (!take_device(&text, &reader->record))
        return error_set(error, "expected a GUID such as \"S-0002c90300000001\"");
    reader->has_record = true;
    reader->record.description = take_description(&text, '"');

    const bool ok = subnet_add_device(&reader->subnet, &reader->record, error);

    reader->record.description = "";
    return ok;
}

static bool read_record_port(struct reader *reader, char *text, struct error *error)
{
    struct subnet_port far;
    double capacity_bps = 0;

    if (!reader->has_record)
        return error_set(error, "a port before any Switch or Ca line; is the start cut off?");
    if (!take_text(&text, "[") || !take_port_number(&text, &reader->record) ||
        !take_device(&text, &far) || !take_text(&text, "[") || !take_port_number(&text, &far) ||
        !take_text(&text, "]"))
        return error_set(error, "expected [PORT] \"GUID\"[PORT]; is the line cut off?");
    far.description = take_description(&text, '"');
    for (; *text && capacity_bps == 0; skip_word(&text))
        capacity_bps = parse_speed(text);
    return subnet_add_cable(&reader->subnet, &reader->record, &far, capacity_bps, error);
}

/* Type, LID, port and GUID. */
static bool take_port(char **text, struct subnet_port *port)
{
    uint64_t lid;

    port->is_switch = take_text(text, "SW");
    return (port->is_switch || take_text(text, "CA") || take_text(text, "RT")) &&
           take_number(text, 10, &lid) && take_port_number(text, port) &&
           take_number(text, 16, &port->guid);
}

static bool read_port(struct reader *reader, char *text, struct error *error)
{
    struct subnet_port near;
    struct subnet_port far;

    if (!take_port(&text, &near))
        return error_set(error, "expected a type, LID, port and GUID; is the line cut off?");

    const double capacity_bps = parse_speed(text);

    text += strcspn(text, "-'");
    if (*text == '\'') {
        near.description = take_description(&text, '\'');
        return subnet_add_device(&reader->subnet, &near, error);
    }

    char *between = strstr(text, "' - '");

    if (!take_text(&text, "-") || !take_port(&text, &far) || !between)
        return error_set(error, "expected the far port and both names; is the line cut off?");

    char *second = between + 2;

    between[1] = '\0';
    near.description = take_description(&text, '\'');
    far.description = take_description(&second, '\'');
    return subnet_add_cable(&reader->subnet, &near, &far, capacity_bps, error);
}

static bool is_record_port(const char *line)
{
    return line[0] == '[' && isdigit((unsigned char)line[1]);
}

static bool is_port(const char *line)
{
    return starts_like(line, port_words, COUNT_OF(port_words), DIGITS);
}

static bool is_record(const char *line)
{
    return starts_like(line, record_words, COUNT_OF(record_words), NULL);
}

/* Other lines are comments, attributes, headings of chassis, progress and warnings. */
static bool read_line(struct reader *reader, char *line, struct error *error)
{
    /* A terminal's log has them in its prompts, where they hide nothing. */
    for (const char *rest = line; (rest = strchr(rest, '\r'));) {
        rest += strspn(rest, BLANKS "\r");
        if (is_record_port(rest) || is_port(rest) || is_record(rest))
            return error_set(error, "a carriage return inside a line; end lines with LF or CRLF");
    }
    line += strspn(line, BLANKS);
    if (is_record_port(line))
        return read_record_port(reader, line, error);
    if (is_port(line))
        return read_port(reader, line, error);
    return !is_record(line) || read_record(reader, line, error);
}

static bool read_ibnetdiscover(struct topology *topology, struct source *source,
                               struct error *error)
{
    struct reader reader = {0};
    bool ok;

    for (char *line; (ok = source_line(source, &line, error)) && line;) {
        if (!read_line(&reader, line, error)) {
            ok = source_wrap(source, error);
            break;
        }
    }
    ok = ok && (subnet_build(&reader.subnet, topology, source->path, error) ||
                source_wrap(source, error));
    subnet_clear(&reader.subnet);
    return ok;
}

const struct topology_format ibnetdiscover_topology = {"ibnetdiscover", recognise_ibnetdiscover,
                                                       read_ibnetdiscover};
