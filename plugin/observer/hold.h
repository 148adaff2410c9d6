/*
 * The send path: all that we do for one chunk.
 *
 * Before each `isend`, NCCL tells the profiler which step it is for, on the same thread. That ties
 * the chunk to its collective. Our `isend` then consults the gate, and holds the chunk by returning
 * no request. NCCL offers it again, and meanwhile serves everything else, so nothing here waits.
 *
 * With the gates open, a chunk costs no allocation, lock or system call. A collective's first chunk
 * reports it, which takes a lock and rings the doorbell.
 */
#pragma once

#include "plugin/nccl/net.h"
#include "plugin/observer/communicator.h"

/* In a handle, in place of an active collective's index. */
enum {
    HANDLE_SMALL = ACTIVE_COLLECTIVES,
    HANDLE_UNTRACKED,
};

/* NULL if the op or step has no active collective, or has outlived it. */
static inline struct active_collective *
communicator_find_collective(struct communicator *communicator, union handle handle)
{
    if (handle.op.collective >= ACTIVE_COLLECTIVES)
        return NULL;

    struct active_collective *collective = &communicator->active.entries[handle.op.collective];

    return load_relaxed(&collective->generation) == handle.op.generation ? collective : NULL;
}

/* The profiler's side: NCCL is about to call `isend` for this step, or `isend` has accepted it. */
void hold_note_offer(void *step_handle);
void hold_note_accept(size_t bytes);

/* Our `isend`, in front of the transport's. */
enum nccl_result hold_or_send(void *sender, void *data, size_t size, int tag, void *memory,
                              void *profiler_handle, void **request, nccl_isend *transport_isend);
