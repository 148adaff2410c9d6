/* What `tactus inspect` says of a file. A zeroed summary is empty. */
#pragma once

#include "common/base/collective.h"
#include "common/base/error.h"
#include "common/base/name.h"
#include "common/input/notes.h"
#include "model/counters/port.h"

#include <stdint.h>

#define SUMMARY_MAX_FACTS 16

/* The key is static. Its ending gives the unit: "_s", "_bps", "_bytes", or none for a count. */
struct fact {
    const char *key;
    double value;
};

struct summary_port {
    char name[2 * NAME_BYTES];
    char description[NAME_BYTES];
    struct port_reading reading;
};

struct summary {
    const char *format;
    struct fact facts[SUMMARY_MAX_FACTS];
    size_t fact_count;
    bool has_collectives; /* the format can hold them, whether or not this file does */
    /* Each collective once, with the bytes of one rank's input buffer. */
    uint64_t counts[COLLECTIVE_KINDS];
    uint64_t bytes[COLLECTIVE_KINDS];
    struct summary_port *ports; /* NULL unless the file holds counters */
    size_t port_count;
    struct notes notes;
};

void summary_clear(struct summary *summary);

void summary_add(struct summary *summary, const char *key, double value);
void summary_add_port_totals(struct summary *summary);

void summary_write_text(const struct summary *summary, FILE *stream);
bool summary_write_json(const struct summary *summary, FILE *stream, struct error *error);
