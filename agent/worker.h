/* The workers of one process (common/wire/progress.h): when each last moved, and what to report. */
#pragma once

#include "agent/interval.h"

/* A little less than a heartbeat, so that workers are in each and never need a report of their own.
 */
#define WORKER_REPORT_NS (450 * MILLISECOND_NS)

struct worker {
    uint64_t id;
    struct rank *ranks; /* linked by `progress.next`; NULL while it is unused */
    char gpu[PCI_ADDRESS_BYTES];
    int64_t moved_ns;
    bool is_reported;
    bool was_stopped; /* at the last look */
    struct interval_meter meter;
};

/* Set `page`, and zero the rest. */
struct workers {
    struct page *page;
    struct worker items[PAGE_GPUS];

    /* Set by whoever knows the process. */
    uint32_t pid;
    bool (*is_stopped)(uint32_t pid);
};

/* The rank is a communicator's. `last_id` numbers the workers of a host. */
void workers_add_rank(struct workers *workers, struct rank *rank, uint64_t *last_id,
                      int64_t now_ns);

/* `is_closed` says that the process has closed the communicator, which is then reported. */
void workers_remove_rank(struct rank *rank, bool is_closed, struct outbox *outbox, int64_t now_ns);

void workers_report(struct workers *workers, bool is_snapshot, struct outbox *outbox,
                    int64_t now_ns);

/* The process has ended. Call before its ranks are removed. */
void workers_report_gone(struct workers *workers, struct outbox *outbox, int64_t now_ns);
