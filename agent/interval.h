/* Measures a worker over intervals of whole iterations (struct worker_interval). */
#pragma once

#include "agent/iterations.h"

/* Set `counted_ns` to the present, and zero the rest. */
struct interval_meter {
    int64_t counted_ns;
    uint32_t count; /* that it has reported */
    struct gap_totals start;
    struct gap_totals end; /* the best so far */
    int64_t longest_gap_ns;
    int64_t last_longest_gap_ns; /* of the interval before */
    struct iteration_finder iterations;
};

/*
 * Call at each of the worker's reports. If an interval is complete, adds it to `report`. The ranks
 * are linked by `progress.next`.
 */
void interval_measure(struct interval_meter *meter, struct page_gpu *gpu, struct rank *ranks,
                      struct report_worker *report, struct outbox *outbox, int64_t now_ns);
