#include "sim/import/counters.h"

#include "agent/nic/list.h"
#include "agent/nic/reading.h"
#include "common/base/units.h"
#include "common/json/json.h"
#include "scheduler/scrape/exposition.h"
#include "scheduler/scrape/parser.h"
#include "sim/import/formats.h"

#include <inttypes.h>

struct summary_port {
    char name[2 * NAME_BYTES];
    char description[NAME_BYTES];
    struct port_reading reading;
};

static bool is_readable(struct counter counter)
{
    return counter.is_known && !counter_is_saturated(counter);
}

static void add_totals(struct summary *summary)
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

bool counters_are_in_folder(const char *path)
{
    return sysfs_resolve(path, "class/infiniband/.").text[0] ||
           sysfs_resolve(path, "class/net/.").text[0];
}

bool counters_summarise_folder(struct summary *summary, const char *path, struct error *error)
{
    struct nic_list all = {0};
    struct nic_list chosen = {0};

    nic_list_all(&all, path);
    nic_list_discover(&chosen, path);
    summary->format = "sysfs";
    summary->ports = array_create(all.count, sizeof *summary->ports);
    if (!summary->ports)
        return error_no_memory(error);
    for (const struct nic *nic = all.nics; nic < all.nics + all.count; nic++) {
        struct summary_port *port = &summary->ports[summary->port_count++];

        name_copy(port->name, nic_name(nic).text);
        nic_read(nic, path, &port->reading);
        for (size_t i = 0; i < chosen.count; i++) {
            if (strcmp(nic_name(&chosen.nics[i]).text, nic_name(nic).text) == 0)
                snprintf(port->description, sizeof port->description, "NIC %zu", i);
        }
    }
    if (all.count == COUNT_OF(all.nics))
        notes_add(&summary->notes, "%s: only the first %zu ports are shown", path, all.count);
    add_totals(summary);
    return true;
}

/*
 * Its first series will do. With no labels, only a comment of its own sets it apart from a table.
 */
static bool recognise_scrape(const struct source *source)
{
    const char *first = source_first_line(source);
    char *line = strndup(first, strcspn(first, "\n"));
    struct series series;
    struct error ignored;
    const bool is_series = line && exposition_parse(line, &series, &ignored) && series.name;

    free(line);
    return is_series && (series.label_count > 0 || source_has_line(source, "# TYPE ") ||
                         source_has_line(source, "# HELP "));
}

static bool read_scrape(struct scrape_parser *parser, struct source *source, struct error *error)
{
    for (char *line; source_line(source, &line, error);) {
        if (!line)
            return true;
        if (!scrape_parser_feed(parser, line, strlen(line), error) ||
            !scrape_parser_feed(parser, "\n", 1, error))
            return error_wrap(error, "%s:", source->path);
    }
    return false;
}

static bool list_ports(struct summary *summary, const struct scrape_parser *parser,
                       struct error *error)
{
    const struct scraped_port *scraped;

    summary->ports = array_create(map_count(&parser->ports), sizeof *summary->ports);
    if (!summary->ports)
        return error_no_memory(error);
    MAP_FOR_EACH(scraped, &parser->ports) {
        struct summary_port *port = &summary->ports[summary->port_count++];
        const char *owner = scraped->node[0] ? scraped->node : scraped->guid;

        snprintf(port->name, sizeof port->name, "%s%s%s", owner, *owner ? ":" : "", scraped->name);
        name_copy(port->description, scraped->description);
        if (scraped->is_doubled)
            notes_add(&summary->notes, "%s has a series twice, so its figures are unknown",
                      port->name);
        else
            port->reading = scraped->reading;
    }
    return true;
}

static bool summarise_scrape(struct summary *summary, struct source *source,
                             const struct import_options *options, struct error *error)
{
    struct scrape_parser parser = {0};
    const bool ok = read_scrape(&parser, source, error) && list_ports(summary, &parser, error);

    (void)options;
    if (ok && summary->port_count == 0)
        notes_add(&summary->notes,
                  "%s has no series of ports from an exporter that Tactus reads: node_exporter, "
                  "snmp_exporter, or treydock's infiniband_exporter",
                  source->path);
    summary->format = "prometheus";
    summary_add(summary, "samples", (double)parser.sample_count);
    add_totals(summary);
    scrape_parser_clear(&parser);
    return ok;
}

static bool refuse_to_load(struct scenario *scenario, struct source *source,
                           const struct import_options *options, struct error *error)
{
    (void)scenario;
    (void)options;
    return error_set(error, "%s:1: counters hold no jobs; `tactus inspect` shows them",
                     source->path);
}

const struct format scrape_format = {recognise_scrape, summarise_scrape, refuse_to_load};

static struct units_text count_text(struct counter counter)
{
    struct units_text result = {"unknown"};

    if (is_readable(counter))
        snprintf(result.text, sizeof result.text, "%" PRIu64, counter.value);
    return result;
}

void counters_write_text(const struct summary *summary, FILE *stream)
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

void counters_write_json(const struct summary *summary, struct json *json)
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
