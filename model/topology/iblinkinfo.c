/*
 * The output of iblinkinfo, which has a heading for each device and a line for each of its ports:
 *
 *   Switch: 0x0002c90300000001 leaf1:
 *        7    3[  ] ==( 4X   106.25 Gbps Active/  LinkUp)==>   9    1[  ] "gpu01 mlx5_0" ( )
 *   CA: gpu01 mlx5_0:
 *     0x0002c90300000021   9    1[  ] ==( 4X   106.25 Gbps Active/  LinkUp)==>   7    3[  ] "leaf1"
 * ( )
 *
 * A line gives the far end only by its LID, so cables wait until every heading has been seen.
 */
#include "common/base/array.h"
#include "model/topology/subnet.h"

#include <stdlib.h>
#include <string.h>

#define LINK_START "==("
#define LINK_END ")==>"
#define SWITCH_HEADING "Switch: 0x"
#define USE_IBNETDISCOVER "give the output of ibnetdiscover instead"

/* Those above are for multicast. */
#define MAX_LID 0xbfff

struct device {
    uint64_t guid; /* 0 until its own lines are seen */
    bool is_switch;
    char description[NAME_BYTES];
};

struct cable {
    uint32_t lids[2];
    uint32_t ports[2];
    double capacity_bps;
    size_t line;
};

struct reader {
    struct device *devices; /* by LID */
    struct device heading;
    bool has_heading;
    struct cable *cables;
    size_t cable_count;
    size_t cable_capacity;
    size_t inactive_count;
};

static bool recognise_iblinkinfo(const struct source *source)
{
    return source_has_text(source, "] " LINK_START) && source_has_text(source, LINK_END);
}

/* The payload rate of text such as " 4X  53.125 Gbps", which gives a lane's signalling rate. */
static double parse_speed(const char *text)
{
    static const struct {
        const char *rate;
        const char *name;
    } speeds[] = {{" 2.5 G", "SDR"},    {" 5.0 G", "DDR"},     {"(FDR10)", "FDR10"},
                  {" 10.0 G", "QDR"},   {" 14.0625 G", "FDR"}, {" 25.78125 G", "EDR"},
                  {" 53.125 G", "HDR"}, {" 106.25 G", "NDR"},  {" 212.5 G", "XDR"}};

    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        if (strcasestr(text, speeds[i].rate))
            return subnet_speed_bps(strtoul(text, NULL, 10), speeds[i].name);
    }
    return 0;
}

/* "7  3[  ]". Gives the LID, or 0. */
static uint32_t parse_port(const char *text, uint32_t *port)
{
    char *end;
    const unsigned long lid = strtoul(text, &end, 10);

    *port = (uint32_t)strtoul(end, &end, 10);
    return *end == '[' && lid <= MAX_LID ? (uint32_t)lid : 0;
}

/* `text` follows the first colon, and is a description and another colon. */
static void read_heading(struct reader *reader, char *text, bool is_switch)
{
    char *end = strrchr(text, ':');

    if (end)
        *end = '\0';
    reader->heading.is_switch = is_switch;
    reader->heading.guid = is_switch ? strtoull(text, &text, 16) : 0;
    name_copy(reader->heading.description, text);
    reader->has_heading = true;
}

static bool add_cable(struct reader *reader, const struct cable *cable, char *far_text,
                      struct error *error)
{
    struct device *near = &reader->devices[cable->lids[0]];
    struct device *far = &reader->devices[cable->lids[1]];
    char *first_quote = strchr(far_text, '"');
    char *last_quote = strrchr(far_text, '"');

    if (!cable->lids[0] || !cable->lids[1] || first_quote == last_quote)
        return error_set(error, "expected a LID and port at each end, and a name; is it cut off?");
    if (near->guid && near->guid != reader->heading.guid)
        return error_set(error, "two devices have LID %u; for several subnets, " USE_IBNETDISCOVER,
                         cable->lids[0]);
    /* Each cable is listed from both ends. */
    if (!subnet_check_size(0, reader->cable_count / 2 + 1, error))
        return false;
    if (!ARRAY_APPEND(reader->cables, reader->cable_capacity, reader->cable_count, *cable))
        return error_no_memory(error);
    *near = reader->heading;
    *last_quote = '\0';
    if (!far->guid)
        name_copy(far->description, first_quote + 1);
    return true;
}

static bool read_port(struct reader *reader, char *text, size_t line, struct error *error)
{
    char *state = strstr(text, LINK_START);
    char *far = state ? strstr(state, LINK_END) : NULL;
    struct cable cable = {.line = line};

    if (!reader->has_heading)
        return error_set(error, "a port before any Switch: or CA: line; run iblinkinfo without "
                                "-l, or " USE_IBNETDISCOVER);
    if (!far)
        return error_set(error, "expected " LINK_END " and the far port; is the line cut off?");
    *far = '\0';
    far += strlen(LINK_END);
    if (!strcasestr(state, "Active/")) {
        reader->inactive_count += !strcasestr(state, "Down/");
        return true;
    }
    if (!reader->heading.is_switch)
        reader->heading.guid = strtoull(text, &text, 16);
    cable.lids[0] = parse_port(text, &cable.ports[0]);
    cable.lids[1] = parse_port(far, &cable.ports[1]);
    cable.capacity_bps = parse_speed(state + strlen(LINK_START));
    return add_cable(reader, &cable, far, error);
}

/* Other lines are warnings. */
static bool read_lines(struct reader *reader, struct source *source, struct error *error)
{
    for (char *line; source_next_statement(source, &line, error);) {
        if (!line)
            return true;

        const bool is_switch = strncasecmp(line, SWITCH_HEADING, strlen(SWITCH_HEADING)) == 0;

        if (is_switch || strncasecmp(line, "CA:", 3) == 0 || strncasecmp(line, "Router:", 7) == 0)
            read_heading(reader, strchrnul(line, ':') + 1, is_switch);
        else if (strstr(line, LINK_START) && !read_port(reader, line, source->line, error))
            return source_wrap(source, error);
    }
    return false;
}

/* A device without lines of its own is an adapter, whose LID has to do for a GUID. */
static struct subnet_port end_of(const struct reader *reader, const struct cable *cable, size_t end)
{
    const struct device *device = &reader->devices[cable->lids[end]];

    return (struct subnet_port){device->guid ? device->guid : cable->lids[end], cable->ports[end],
                                device->is_switch, device->description};
}

static bool read_iblinkinfo(struct topology *topology, struct source *source, struct error *error)
{
    struct reader reader = {.devices = array_create(MAX_LID + 1, sizeof *reader.devices)};
    struct subnet subnet = {0};
    bool ok = reader.devices ? read_lines(&reader, source, error) : error_no_memory(error);

    for (size_t i = 0; ok && i < reader.cable_count; i++) {
        const struct cable *cable = &reader.cables[i];
        const struct subnet_port near = end_of(&reader, cable, 0);
        const struct subnet_port far = end_of(&reader, cable, 1);

        ok = subnet_add_cable(&subnet, &near, &far, cable->capacity_bps, error) ||
             error_wrap(error, "%s:%zu: ", source->path, cable->line);
    }
    if (reader.inactive_count > 0)
        notes_add(topology->notes, "%s: left out %zu ports that have a cable but are not active",
                  source->path, reader.inactive_count);
    ok = ok && (subnet_build(&subnet, topology, source->path, error) || source_wrap(source, error));
    subnet_clear(&subnet);
    free(reader.devices);
    free(reader.cables);
    return ok;
}

const struct topology_format iblinkinfo_topology = {"iblinkinfo", recognise_iblinkinfo,
                                                    read_iblinkinfo};
