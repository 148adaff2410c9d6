/*
 * Where NCCL keeps its own transport, or a site's plugin that we do not wrap, this puts our
 * `isend`, `connect` and `listen` into that transport's table. Each passes its call on unchanged.
 *
 * A profiler by itself could hold a chunk only by making the proxy thread wait. That would also
 * stop the chunks that NCCL has already accepted, its receives, and every communicator that shares
 * the thread. Nor is a profiler told which NIC a connection is on.
 *
 * NCCL still chooses, starts and drives the transport itself. No code is changed. Where a table is
 * not found, sends are counted and never held.
 */
#pragma once

#include "plugin/nccl/abi.h"

/*
 * To be called for each communicator, after NCCL has started its transport and before it connects.
 * That is when it starts the profiler.
 */
void intercept_transports(nccl_logger *logger);
