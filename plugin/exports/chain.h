/*
 * Runs a second profiler, named by TACTUS_PROFILER, behind ours, because NCCL takes only one.
 *
 * The second profiler gets its own contexts and handles back, and the events that NCCL would have
 * given it alone. We keep its handles in bounded tables (tickets.h), and put the index of each into
 * the bits that our own handles leave free. If a table overflows, the second profiler misses
 * events, and pacing is not affected. Any thread may call.
 */
#pragma once

#include "common/base/atomic.h"
#include "plugin/nccl/profiler.h"

struct chain_communicator {
    uint64_t id;
    const char *name;
    int nodes;
    int ranks;
    int rank;
    nccl_logger *logger;
};

extern bool chain_is_loaded;

/* Whether the calls on events below need to be made. */
static inline bool chain_is_active(void)
{
    /* Pairs with the release after loading. */
    return load_acquire(&chain_is_loaded);
}

/*
 * Takes our context and mask, and returns the context for NCCL. Sets `*nccl_mask` to what both
 * profilers want. `version` is the one that NCCL speaks.
 */
void *chain_init(void *context, int own_mask, int *nccl_mask, int version,
                 const struct chain_communicator *communicator);
void chain_finalize(void *context);

/* Takes our handle for the event, which may be NULL, and returns the one for NCCL. */
void *chain_start(void *context, void *handle, const struct nccl_event_v5 *event);
void chain_stop(void *handle);
void chain_record(void *handle, int state, union nccl_state_arguments *arguments);
