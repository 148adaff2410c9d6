#include "sim/import/summary.h"

#include "common/base/units.h"
#include "common/json/json.h"
#include "sim/import/counters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void summary_clear(struct summary *summary)
{
    notes_clear(&summary->notes);
    free(summary->ports);
}

void summary_add(struct summary *summary, const char *key, double value)
{
    if (summary->fact_count < SUMMARY_MAX_FACTS)
        summary->facts[summary->fact_count++] = (struct fact){key, value};
}

static struct units_text plain_number(double value)
{
    struct units_text result;

    snprintf(result.text, sizeof result.text, "%.15g", value);
    return result;
}

static void write_fact(const struct fact *fact, FILE *stream)
{
    struct units_text (*format)(double) = plain_number;
    char label[32];

    snprintf(label, sizeof label, "%s", fact->key);

    char *ending = strrchr(label, '_');

    if (ending && strcmp(ending, "_s") == 0)
        format = units_time;
    else if (ending && strcmp(ending, "_bps") == 0)
        format = units_rate;
    else if (ending && strcmp(ending, "_bytes") == 0)
        format = units_bytes;
    if (format != plain_number)
        *ending = '\0';
    for (char *gap = label; (gap = strchr(gap, '_'));)
        *gap = ' ';
    fprintf(stream, "%-16s %s\n", label, format(fact->value).text);
}

void summary_write_text(const struct summary *summary, FILE *stream)
{
    bool is_first = true;

    fprintf(stream, "%-16s %s\n", "format", summary->format);
    for (size_t i = 0; i < summary->fact_count; i++)
        write_fact(&summary->facts[i], stream);
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (summary->counts[kind] == 0)
            continue;
        if (is_first)
            fprintf(stream, "\n%-16s %8s %10s\n", "collective", "count", "bytes");
        is_first = false;
        fprintf(stream, "%-16s %8" PRIu64 " %10s\n", collective_name(kind), summary->counts[kind],
                units_bytes((double)summary->bytes[kind]).text);
    }
    counters_write_text(summary, stream);
    if (is_first && summary->has_collectives)
        fputs("\nIt holds no collectives.\n", stream);
}

static void write_collectives(const struct summary *summary, struct json *json)
{
    json_open_object(json, "collectives");
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (summary->counts[kind] == 0)
            continue;
        json_open_object(json, collective_name(kind));
        json_count(json, "count", summary->counts[kind]);
        json_count(json, "bytes", summary->bytes[kind]);
        json_close_object(json);
    }
    json_close_object(json);
}

bool summary_write_json(const struct summary *summary, FILE *stream, struct error *error)
{
    struct json json;

    json_start(&json, stream);
    json_open_object(&json, NULL);
    json_string(&json, "format", summary->format);
    for (size_t i = 0; i < summary->fact_count; i++) {
        const struct fact *fact = &summary->facts[i];

        if (fact->value >= 0 && fact->value < 0x1p63 &&
            fact->value == (double)(uint64_t)fact->value)
            json_count(&json, fact->key, (uint64_t)fact->value);
        else
            json_number(&json, fact->key, fact->value);
    }
    if (summary->has_collectives)
        write_collectives(summary, &json);
    if (summary->ports)
        counters_write_json(summary, &json);
    json_close_object(&json);
    return json_finish(&json, error);
}
