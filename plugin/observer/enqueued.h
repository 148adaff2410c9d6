/*
 * A communicator's enqueued collectives: what the application has asked for. NCCL announces each
 * task (a collective, send or receive) of a kernel on the thread that launches it, possibly long
 * before the GPU gets to it. The proxy thread later asks here what a task's handle stands for.
 *
 * The collectives of one kernel run side by side on different channels, so they count as one. So do
 * the sends and receives of one group, however many kernels NCCL makes of it.
 *
 * Calls on one `struct enqueued_set` must not overlap.
 */
#pragma once

#include "common/base/collective.h"
#include "plugin/nccl/profiler.h"
#include "plugin/observer/handle.h"
#include "plugin/observer/numbering.h"
#include "plugin/observer/volume.h"

/*
 * How many collectives are remembered until their proxy operations start. CUDA lets a thread get
 * about this many kernels ahead of the GPU.
 */
#define ENQUEUED_RECORDS 1024

struct enqueued_collective {
    uint64_t bytes; /* one rank's whole buffers */
    uint32_t id;
    uint8_t kind; /* enum collective_kind; of several, the first's */
    bool is_small;
    bool is_pipeline; /* what it receives may come long after what it sends */
    bool is_complete; /* all of its tasks have been announced */
};

/* The kernel whose tasks a thread is announcing. A zeroed one has none yet. */
struct kernel {
    struct enqueued_collective *collectives;
    struct enqueued_collective *p2p;
    /* What it has yet to add to the communicator's counters. */
    uint32_t collective_count;
    uint64_t collective_bytes;
};

/* The sends and receives that the latest group has had so far. */
struct p2p_group {
    struct enqueued_collective *enqueued;
    bool has_open_calls; /* the application is adding to the group with this id: */
    uint32_t call_id;
    uint32_t send_peers;
    uint32_t receive_peers;
    bool sends_to_self;
    bool follows_alltoall;
};

struct enqueued_set {
    uint32_t rank;
    uint32_t size;
    uint64_t count;
    uint32_t unfollowed_count; /* of tasks that have no record */
    struct p2p_group group;
    uint8_t *seen; /* for each rank, whether the group has sent to it or received from it */
    struct numbering numbering;
    struct enqueued_collective records[ENQUEUED_RECORDS];
};

/* False when out of memory. May be called again on the same struct, which starts out zeroed. */
bool enqueued_reset(struct enqueued_set *set, uint32_t rank, uint32_t size);

/*
 * From profiler v5, NCCL says when the application calls for a send or receive, and when it
 * launches a kernel. Calls with no kernel between them are one group. NCCL's own event for a group
 * would not do: it ends as soon as a group nested in it does. Ending may overlap other calls.
 */
union handle enqueued_note_p2p_call(struct enqueued_set *set, bool is_captured);
void enqueued_end_calls(struct enqueued_set *set);

/* These return the task's handle. `call` is its parent, which is a HANDLE_CALL from v5. */
union handle enqueued_add_collective(struct enqueued_set *set, struct kernel *kernel,
                                     union handle call, const struct nccl_collective_event *event,
                                     struct collective_size size, uint64_t small_bytes);
union handle enqueued_add_p2p(struct enqueued_set *set, struct kernel *kernel, union handle call,
                              const struct nccl_p2p_event *event, uint64_t small_bytes);

/* Our own rank's collective that a task belongs to, whichever rank made the handle; or NULL. */
const struct enqueued_collective *enqueued_find(const struct enqueued_set *set, union handle task);
