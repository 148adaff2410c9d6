/* Files of counters: a scrape that was saved, and a tree like /sys. They can only be inspected. */
#include "agent/nic/list.h"
#include "agent/nic/reading.h"
#include "scheduler/scrape/exposition.h"
#include "scheduler/scrape/parser.h"
#include "sim/import/formats.h"

bool counters_are_in_folder(const char *path)
{
    return sysfs_resolve(path, "class/infiniband/.").text[0] ||
           sysfs_resolve(path, "class/net/.").text[0];
}

static bool summarise_sysfs(struct summary *summary, const struct input *input, struct error *error)
{
    const char *path = input->paths[0];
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
    summary_add_port_totals(summary);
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

static bool summarise_scrape(struct summary *summary, const struct input *input,
                             struct error *error)
{
    struct scrape_parser parser = {0};
    const bool ok =
        read_scrape(&parser, input->source, error) && list_ports(summary, &parser, error);

    if (ok && summary->port_count == 0)
        notes_add(&summary->notes,
                  "%s has no series of ports from an exporter that Tactus reads: node_exporter, "
                  "snmp_exporter, or treydock's infiniband_exporter",
                  input->paths[0]);
    summary->format = "prometheus";
    summary_add(summary, "samples", (double)parser.sample_count);
    summary_add_port_totals(summary);
    scrape_parser_clear(&parser);
    return ok;
}

#define REFUSAL ":1: counters hold no jobs; `tactus inspect` shows them"

const struct format scrape_format = {INPUT_COUNTERS, recognise_scrape, summarise_scrape,
                                     .refusal = REFUSAL};
const struct format sysfs_format = {INPUT_COUNTERS, NULL, summarise_sysfs, .refusal = REFUSAL};
