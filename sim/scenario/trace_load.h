/* How many bytes a trace's collectives put through the NICs of the job's busiest host. */
#pragma once

#include "sim/scenario/trace_sets.h"

struct load_meter {
    struct trace_layout layout;
    uint32_t gpus_per_host;
    size_t host_count;
    double *host_bytes; /* by host: sent, and received */
    uint32_t *members;  /* by host: scratch, left zeroed */
    struct map shares;  /* by a hash of the collectives: their load for each byte of the first */
};

void load_meter_start(struct load_meter *meter, const struct trace *trace, uint32_t ranks,
                      uint32_t gpus_per_host);

/* Of collectives that run side by side. 0 for those that cannot be made into steps either. */
double load_meter_bytes(struct load_meter *meter, const struct trace_collective *collectives,
                        size_t count);

void load_meter_clear(struct load_meter *meter);
