#include "sim/import/summary.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/json/json.h"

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

static bool is_readable(struct counter counter)
{
    return counter.is_known && !counter_is_saturated(counter);
}

void summary_add_port_totals(struct summary *summary)
{
    double sent_bytes = 0;
    double counted = 0;

    for (size_t i = 0; i < summary->port_count; i++) {
        const struct counter sent = summary->ports[i].reading.counters[PORT_SENT_BYTES];

        counted += is_readable(sent);
        sent_bytes += is_readable(sent) ? (double)sent.value : 0;
    }
    summary_add(summary, "ports", (double)summary->port_count);
    summary_add(summary, "counted_ports", counted);
    if (counted > 0)
        summary_add(summary, "sent_bytes", sent_bytes);
}

static struct text count_text(struct counter counter)
{
    return is_readable(counter) ? text_format("%" PRIu64, counter.value) : text_format("unknown");
}

static void write_ports_text(const struct summary *summary, FILE *stream)
{
    static const char row[] = "%-24s %-7s %9s %20s %20s%s%s\n";

    if (summary->port_count > 0) {
        fputc('\n', stream);
        fprintf(stream, row, "port", "state", "speed", "bytes sent", "bytes received", "", "");
    }
    for (size_t i = 0; i < summary->port_count; i++) {
        const struct summary_port *port = &summary->ports[i];
        const struct port_reading *reading = &port->reading;
        const char *state = port_state_name(reading->state);

        fprintf(stream, row, port->name, state ? state : "unknown",
                reading->speed_bps > 0 ? units_rate(reading->speed_bps).text : "unknown",
                count_text(reading->counters[PORT_SENT_BYTES]).text,
                count_text(reading->counters[PORT_RECEIVED_BYTES]).text,
                port->description[0] ? "  " : "", port->description);
    }
}

static void write_ports_json(const struct summary *summary, struct json *json)
{
    static const char *const keys[PORT_COUNTERS] = {"sent_bytes", "received_bytes", "waits",
                                                    "pauses",     "cnps",           "marks"};

    json_open_array(json, "counters");
    for (size_t i = 0; i < summary->port_count; i++) {
        const struct summary_port *port = &summary->ports[i];
        const struct port_reading *reading = &port->reading;

        json_open_object(json, NULL);
        json_string(json, "port", port->name);
        json_string(json, "description", port->description[0] ? port->description : NULL);
        json_string(json, "state", port_state_name(reading->state));
        json_number(json, "speed_bps", reading->speed_bps > 0 ? reading->speed_bps : NAN);
        for (enum port_counter counter = 0; counter < PORT_COUNTERS; counter++) {
            if (is_readable(reading->counters[counter]))
                json_count(json, keys[counter], reading->counters[counter].value);
            else
                json_string(json, keys[counter], NULL);
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_fact(const struct fact *fact, FILE *stream)
{
    struct units_text (*format)(double) = NULL;
    char label[32];

    snprintf(label, sizeof label, "%s", fact->key);

    char *ending = strrchr(label, '_');

    if (ending && strcmp(ending, "_s") == 0)
        format = units_time;
    else if (ending && strcmp(ending, "_bps") == 0)
        format = units_rate;
    else if (ending && strcmp(ending, "_bytes") == 0)
        format = units_bytes;
    if (format)
        *ending = '\0';
    for (char *gap = label; (gap = strchr(gap, '_'));)
        *gap = ' ';
    fprintf(stream, "%-16s %s\n", label,
            format ? format(fact->value).text : text_format("%.15g", fact->value).text);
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
    write_ports_text(summary, stream);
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
        write_ports_json(summary, &json);
    return json_finish(&json, error);
}
