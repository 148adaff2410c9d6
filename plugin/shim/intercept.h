/*
 * Gets sends to pass through the plugin where NCCL uses its own transport, or a site's plugin that
 * we do not wrap. We put our `isend`, `connect` and `listen` into that transport's table of
 * functions, and each passes its call on unchanged.
 *
 * A profiler by itself could hold a chunk only by making the proxy thread wait. That would also
 * stop the chunks that NCCL has already accepted, its receives, and every communicator that shares
 * the thread. Nor is a profiler told which NIC a connection is on.
 *
 * NCCL still chooses, starts and drives the transport itself, and no code is patched. Where no
 * table is found, sends are counted but never held.
 */
#pragma once

#include "plugin/nccl/abi.h"

/*
 * To be called for each communicator, after NCCL has started its transport and before it connects.
 * That is when it starts the profiler.
 */
void intercept_transports(nccl_logger *logger);
