/*
 * Where a chunk is held. This is the send path: all that the plugin does for one `isend`.
 *
 * Before each `isend`, NCCL tells the profiler which step it is for, on the same thread. That ties
 * the chunk to its collective. Our `isend` then asks the throttle (plugin/client/throttle.h)
 * whether the gates let the chunk go, and holds it by returning no request. NCCL offers it again,
 * and meanwhile serves everything else, so nothing here waits.
 *
 * With the gates open, a chunk costs no allocation, lock or system call. A collective's first chunk
 * reports the collective (report.h), which takes a lock and rings the doorbell.
 */
#pragma once

#include "plugin/nccl/net.h"
#include "plugin/nccl/profiler.h"

/* The profiler has heard that NCCL is about to call `isend` for this step. */
void hold_note_offer(void *step_handle);

/* The profiler has heard that `isend` accepted the step's chunk. */
void hold_note_accept(const union nccl_state_arguments *arguments);

/* The profiler has heard that the step's send is done. */
void hold_note_completion(void *step_handle);

/* Our `isend`. It holds the chunk, or passes it to the transport and counts it. */
enum nccl_result hold_or_send(void *sender, void *data, size_t size, int tag, void *memory,
                              void *profiler_handle, void **request, nccl_isend *transport_isend);
