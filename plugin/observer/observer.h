/*
 * The observer: our profiler. It counts collectives, and follows the ops of the large ones, so that
 * the send path (send.h) can tie each chunk to its collective.
 *
 * Nothing here fails: what it cannot make sense of goes on uncoordinated. NCCL calls from its
 * launching and proxy threads at once.
 */
#pragma once

#include "plugin/nccl/profiler.h"

/* Events of a kernel's channels are left out: they add proxy work to every collective, and use up
 * /dev/shm. */
#define OBSERVER_EVENTS                                                                \
    (NCCL_EVENT_GROUP | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P | NCCL_EVENT_PROXY_OP | \
     NCCL_EVENT_PROXY_STEP | NCCL_EVENT_KERNEL_LAUNCH)

/* Returns the context, which is never NULL, and sets `*mask` to the events that it wants. */
void *observer_init(uint64_t communicator, int rank, int ranks, int *mask);
void observer_finalize(void *context);

/* Returns the event's handle, or NULL if it wants to hear no more of the event. */
void *observer_start(void *context, uint64_t type, void *parent,
                     const union nccl_event_details *details);
void observer_record(void *word, int state, const union nccl_state_arguments *arguments);
void observer_stop(void *word);

/* Whether an operation is another process's, which this one's proxy sends for it (PXN). */
bool observer_is_relayed(const struct nccl_proxy_op_event *op);
