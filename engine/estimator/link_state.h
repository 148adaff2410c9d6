/* What the estimator concludes about a link. */
#pragma once

#include <stdbool.h>

/* What the engine plans with. A zeroed one is a link that is just as the fabric describes it. */
struct link_state {
    double lost_share;   /* of its capacity, which jobs cannot have */
    bool has_background; /* traffic that would take the bandwidth that a paced job frees */
    bool is_down;
    bool is_probing; /* it was slow, and is planned at full capacity to see whether it still is */
};

/* What an operator is shown. Both are NAN for a link without fresh counters. */
struct link_estimate {
    double ceiling_bps;    /* a capacity below its speed that collectives have met; else NAN too */
    double background_bps; /* traffic that belongs to no known collective or transfer */
    bool is_proven;        /* slow hosts cannot account for the ceiling */
};
