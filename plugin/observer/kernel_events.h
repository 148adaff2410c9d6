/*
 * The profiler events of the thread that launches kernels: the application's calls, and the kernels
 * that NCCL makes of them. Under a CUDA graph the calls come once, and the kernels at each replay.
 */
#pragma once

#include "plugin/observer/communicator.h"

/* Returns the event's handle. `communicator` is NULL where the context is not one of ours. */
union handle kernel_events_start(struct communicator *communicator, uint64_t type,
                                 union handle parent, const union nccl_event_details *details);

/* All of the kernel's tasks have been announced. */
void kernel_events_end(void);
