#include "scheduler/scrape/parser.h"

#include "scheduler/scrape/exposition.h"

#include <stdio.h>

#define MAX_LINE_BYTES 65536

/* The labels by which one kind of series tells its ports apart, and describes them. */
struct exporter {
    const char *identity[2];
    const char *node;
    const char *description;
};

static const struct exporter interfaces = {{"device", ""}, "", "ifalias"};
static const struct exporter adapters = {{"device", "port"}, "", ""};
static const struct exporter snmp = {{"ifIndex", ""}, "", "ifAlias"};
static const struct exporter switches = {{"guid", "port"}, "switch", "uplink"};

enum meaning {
    MEANS_LABELS, /* its value says nothing */
    MEANS_COUNT,
    MEANS_SHORT_COUNT, /* of 32 bits; used only where there is no other */
    MEANS_SPEED,
    MEANS_STATE,
};

static const struct metric {
    const char *name;
    const struct exporter *exporter;
    enum meaning meaning;
    enum port_counter counter;
    double scale; /* SPEED: the unit in bits a second. STATE: the value that means up. */
} metrics[] = {
    {"node_network_transmit_bytes_total", &interfaces, MEANS_COUNT, PORT_SENT_BYTES, 0},
    {"node_network_receive_bytes_total", &interfaces, MEANS_COUNT, PORT_RECEIVED_BYTES, 0},
    {"node_network_speed_bytes", &interfaces, MEANS_SPEED, 0, 8},
    {"node_network_carrier", &interfaces, MEANS_STATE, 0, 1},
    {"node_network_info", &interfaces, MEANS_LABELS, 0, 0},

    {"node_infiniband_port_data_transmitted_bytes_total", &adapters, MEANS_COUNT, PORT_SENT_BYTES,
     0},
    {"node_infiniband_port_data_received_bytes_total", &adapters, MEANS_COUNT, PORT_RECEIVED_BYTES,
     0},
    {"node_infiniband_port_transmit_wait_total", &adapters, MEANS_COUNT, PORT_WAITS, 0},
    {"node_infiniband_rate_bytes_per_second", &adapters, MEANS_SPEED, 0, 8},
    {"node_infiniband_state_id", &adapters, MEANS_STATE, 0, 4},

    {"ifHCOutOctets", &snmp, MEANS_COUNT, PORT_SENT_BYTES, 0},
    {"ifHCInOctets", &snmp, MEANS_COUNT, PORT_RECEIVED_BYTES, 0},
    {"ifOutOctets", &snmp, MEANS_SHORT_COUNT, PORT_SENT_BYTES, 0},
    {"ifInOctets", &snmp, MEANS_SHORT_COUNT, PORT_RECEIVED_BYTES, 0},
    {"ifHighSpeed", &snmp, MEANS_SPEED, 0, 1e6},
    {"ifOperStatus", &snmp, MEANS_STATE, 0, 1},
    {"ifName", &snmp, MEANS_LABELS, 0, 0},
    {"ifAlias", &snmp, MEANS_LABELS, 0, 0},

    {"infiniband_switch_port_transmit_data_bytes_total", &switches, MEANS_COUNT, PORT_SENT_BYTES,
     0},
    {"infiniband_switch_port_receive_data_bytes_total", &switches, MEANS_COUNT, PORT_RECEIVED_BYTES,
     0},
    {"infiniband_switch_port_transmit_wait_total", &switches, MEANS_COUNT, PORT_WAITS, 0},
    {"infiniband_switch_port_rate_bytes_per_second", &switches, MEANS_SPEED, 0, 8},
    {"infiniband_switch_uplink_info", &switches, MEANS_LABELS, 0, 0},
};

_Static_assert(COUNT_OF(metrics) <= 32, "each has a bit of metrics_seen");

static void copy_label(char text[NAME_BYTES], const struct series *series, const char *label)
{
    const char *value = series_label(series, label);

    if (*value)
        name_copy(text, value);
}

static void christen(struct scraped_port *port, const struct exporter *exporter, const char *first,
                     const char *second)
{
    char both[2 * NAME_BYTES];

    snprintf(both, sizeof both, "%.100s:%.20s", first, second);
    name_copy(port->name, exporter == &adapters ? both : exporter == &switches ? second : first);
    if (exporter == &snmp)
        name_copy(port->index, first);
    if (exporter == &switches)
        name_copy(port->guid, first);
}

static struct scraped_port *find_port(struct scrape_parser *parser, const struct exporter *exporter,
                                      const struct series *series, struct error *error)
{
    const char *first = series_label(series, exporter->identity[0]);
    const char *second = series_label(series, exporter->identity[1]);
    char key[2 * NAME_BYTES];
    const size_t key_bytes = (size_t)snprintf(key, sizeof key, "%.10s\n%.100s\n%.100s",
                                              exporter->identity[0], first, second);
    struct scraped_port *port = map_get(&parser->ports, key, key_bytes);

    if (port)
        return port;
    if (map_count(&parser->ports) == SCRAPE_MAX_PORTS) {
        error_format(error, "more than %d ports; split the target", SCRAPE_MAX_PORTS);
        return NULL;
    }
    port = map_get_or_add(&parser->ports, key, key_bytes, sizeof *port);
    if (port)
        christen(port, exporter, first, second);
    else
        (void)error_no_memory(error);
    return port;
}

static void take_value(struct port_reading *reading, const struct metric *metric, double value)
{
    struct counter *counter = &reading->counters[metric->counter];
    const bool is_short = metric->meaning == MEANS_SHORT_COUNT;
    const bool is_count = value >= 0 && value < (is_short ? 0x1p32 : 0x1p64);

    if (is_count && (metric->meaning == MEANS_COUNT || (is_short && !counter->is_known)))
        *counter = (struct counter){true, is_short, (uint64_t)value};
    if (metric->meaning == MEANS_SPEED)
        reading->speed_bps = port_sound_speed_bps(value * metric->scale);
    if (metric->meaning == MEANS_STATE && is_count)
        reading->state = value == metric->scale ? LINK_UP : LINK_DOWN;
}

static bool take_series(struct scrape_parser *parser, const struct series *series,
                        struct error *error)
{
    const struct metric *metric = metrics;

    while (metric < metrics + COUNT_OF(metrics) && strcmp(metric->name, series->name) != 0)
        metric++;
    if (metric == metrics + COUNT_OF(metrics) ||
        !*series_label(series, metric->exporter->identity[0]))
        return true;

    /* snmp_exporter can give a state as a series for each value, labelled with its own name. */
    const char *state = metric->meaning == MEANS_STATE ? series_label(series, series->name) : "";

    if (*state && series->value == 0)
        return true;

    struct scraped_port *port = find_port(parser, metric->exporter, series, error);
    const uint32_t bit = 1U << (metric - metrics);

    if (!port)
        return false;
    port->is_doubled |= (port->metrics_seen & bit) != 0;
    port->metrics_seen |= bit;
    copy_label(port->node, series, metric->exporter->node);
    copy_label(port->description, series, metric->exporter->description);
    copy_label(port->peer_guid, series, "uplink_guid");
    copy_label(port->name, series, "ifName");
    take_value(&port->reading, metric, *state ? strcmp(state, "up") == 0 : series->value);
    return true;
}

static bool take_line(struct scrape_parser *parser, struct error *error)
{
    struct series series;

    if (memchr(parser->line, '\0', parser->line_bytes))
        return error_set(error, "a NUL byte; is this Prometheus's text format?");
    parser->line[parser->line_bytes] = '\0';
    parser->line_bytes = 0;
    if (!exposition_parse(parser->line, &series, error))
        return false;
    parser->sample_count += series.name != NULL;
    return !series.name || take_series(parser, &series, error);
}

static bool extend_line(struct scrape_parser *parser, const char *bytes, size_t count,
                        struct error *error)
{
    if (parser->line_bytes + count > MAX_LINE_BYTES)
        return error_set(error, "a line of more than %d bytes; is this Prometheus's text format?",
                         MAX_LINE_BYTES);
    if (!ARRAY_RESERVE(parser->line, parser->line_capacity, parser->line_bytes + count + 1))
        return error_no_memory(error);
    memcpy(parser->line + parser->line_bytes, bytes, count);
    parser->line_bytes += count;
    return true;
}

bool scrape_parser_feed(struct scrape_parser *parser, const char *bytes, size_t count,
                        struct error *error)
{
    while (count > 0) {
        const char *newline = memchr(bytes, '\n', count);
        const size_t length = newline ? (size_t)(newline - bytes) : count;

        if (!extend_line(parser, bytes, length, error) || (newline && !take_line(parser, error)))
            return error_wrap(error, "%zu: ", parser->line_count + 1);
        if (!newline)
            break;
        parser->line_count++;
        bytes += length + 1;
        count -= length + 1;
    }
    return true;
}

bool scrape_parser_finish(struct scrape_parser *parser, struct error *error)
{
    return parser->line_bytes == 0 ||
           error_set(error, "%zu: the last line is cut off", parser->line_count + 1);
}

void scrape_parser_clear(struct scrape_parser *parser)
{
    map_free_values(&parser->ports);
    free(parser->line);
    *parser = (struct scrape_parser){0};
}
