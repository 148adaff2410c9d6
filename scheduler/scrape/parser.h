/*
 * Gathers the series of node_exporter, snmp_exporter and infiniband_exporter into ports, and passes
 * over all others. One thread may use a parser, and a zeroed one is empty.
 */
#pragma once

#include "common/base/map.h"
#include "common/base/name.h"
#include "model/counters/port.h"

/* Bounds the memory that a target can take. A fabric of 40,000 NICs has fewer. */
#define SCRAPE_MAX_PORTS 250000

/* A text is "" where the exporter does not give it. */
struct scraped_port {
    char node[NAME_BYTES];        /* its switch, where one exporter covers several */
    char name[NAME_BYTES];        /* such as "swp1", "mlx5_0:1", or its number */
    char index[NAME_BYTES];       /* SNMP's number for it */
    char guid[NAME_BYTES];        /* of its InfiniBand switch */
    char peer_guid[NAME_BYTES];   /* and of what its cable goes to */
    char description[NAME_BYTES]; /* which may say where its cable goes */
    struct port_reading reading;  /* without a time */
    bool is_doubled;              /* a series of it came twice, so it may be two ports */
    uint32_t metrics_seen;        /* a bit for each */
};

struct scrape_parser {
    struct map ports; /* in the order met */
    size_t sample_count;
    size_t line_count;
    char *line; /* as far as it has come */
    size_t line_bytes;
    size_t line_capacity;
};

/* Takes the text in pieces of any size. An error starts with the line's number and a colon. */
bool scrape_parser_feed(struct scrape_parser *parser, const char *bytes, size_t count,
                        struct error *error);

/* Fails if the last line has not been ended, since its number may have lost digits. */
bool scrape_parser_finish(struct scrape_parser *parser, struct error *error);

void scrape_parser_clear(struct scrape_parser *parser);
