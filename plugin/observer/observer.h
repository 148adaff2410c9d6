/*
 * The observer is our NCCL profiler. It counts collectives, and follows the proxy operations (ops)
 * of the large ones, so that each chunk can be tied to its collective.
 *
 * A collective passes through these files in order. kernel_events.c hears NCCL enqueue it, and
 * enqueued.c remembers it. active.c follows its ops. report.c tells the agent when it is ready and
 * when it is done. hold.c holds its chunks while an order says so. progress.c counts
 * the launches and chunks of all collectives, for the job's health.
 *
 * No call fails: what the observer cannot make sense of goes on uncoordinated. NCCL calls from the
 * thread that launches kernels and from its proxy threads at once.
 */
#pragma once

#include "plugin/nccl/profiler.h"

/*
 * Kernel-channel events are left out: they add proxy work to every collective, and fill /dev/shm.
 */
#define OBSERVER_EVENTS                                                                \
    (NCCL_EVENT_GROUP | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P | NCCL_EVENT_PROXY_OP | \
     NCCL_EVENT_PROXY_STEP | NCCL_EVENT_KERNEL_LAUNCH)

/* Creates the page and the exit handler, once. False if the process must run uncoordinated. */
bool observer_attach(uint64_t communicator);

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
