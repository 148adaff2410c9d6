#include "scheduler/scrape/exposition.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static char *skip_name(char *text)
{
    if (isdigit((unsigned char)*text))
        return text;
    while (isalnum((unsigned char)*text) || *text == '_' || *text == ':')
        text++;
    return text;
}

/* Undoes the escapes in place. Returns what follows the closing quote, or NULL if there is none. */
static char *unquote(char *text)
{
    char *out = text;

    for (; *text != '"'; text++) {
        const bool is_escaped = *text == '\\';

        text += is_escaped;
        if (*text == '\0')
            return NULL;
        *out++ = (char)(is_escaped && *text == 'n' ? '\n' : *text);
    }
    *out = '\0';
    return text + 1;
}

/* Returns what follows the closing brace, or NULL. */
static char *parse_labels(char *text, struct series *series)
{
    while (*(text = skip_blanks(text)) != '}') {
        char *name = text;
        char *name_end = skip_name(name);
        char *equals = skip_blanks(name_end);
        char *quote = *equals == '=' ? skip_blanks(equals + 1) : equals;

        if (name_end == name || *equals != '=' || *quote != '"' || !(text = unquote(quote + 1)))
            return NULL;
        *name_end = '\0';
        if (series->label_count < SERIES_MAX_LABELS) {
            series->labels[series->label_count].name = name;
            series->labels[series->label_count++].value = quote + 1;
        }
        text = skip_blanks(text);
        if (*text == ',')
            text++;
        else if (*text != '}')
            return NULL;
    }
    return text + 1;
}

/* A timestamp, and OpenMetrics' exemplar, may follow it. */
static bool parse_value(char *text, double *value)
{
    char *end = text + strlen("N/A");

    if (strncmp(text, "N/A", strlen("N/A")) == 0)
        *value = NAN;
    else
        *value = strtod(text, &end);
    if (end == text || !strchr(BLANKS, *end))
        return false;
    end = skip_blanks(end);
    end = skip_blanks(end + strspn(end, "-+.e0123456789"));
    return *end == '\0' || *end == '#';
}

bool exposition_parse(char *line, struct series *series, struct error *error)
{
    char *name = skip_blanks(line);
    char *name_end = skip_name(name);
    char *rest = skip_blanks(name_end);

    series->name = NULL;
    series->label_count = 0;
    if (*name == '\0' || *name == '#')
        return true;
    if (name_end == name || (rest == name_end && *rest != '{' && *rest != '\0'))
        return error_set(error, "expected the name of a metric; is this Prometheus's text format?");
    if (*rest == '{' && !(rest = parse_labels(rest + 1, series)))
        return error_set(error, "expected labels such as {port=\"1\"}; is the line cut off?");
    if (!parse_value(skip_blanks(rest), &series->value))
        return error_set(error, "expected a number after the metric; is the line cut off?");
    *name_end = '\0';
    series->name = name;
    return true;
}

const char *series_label(const struct series *series, const char *name)
{
    for (size_t i = 0; i < series->label_count; i++) {
        if (strcmp(series->labels[i].name, name) == 0)
            return series->labels[i].value;
    }
    return "";
}
