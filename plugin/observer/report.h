/*
 * Where a collective is reported. The agent is told when a large collective is ready to send, with
 * the bytes for each of its connections, and again when it is done. A report is a few events in the
 * page (common/gate/page.h) and a ring of the doorbell.
 *
 * Proxy threads call these, without the communicator's lock.
 */
#pragma once

#include "plugin/observer/communicator.h"

/*
 * For a chunk whose collective has no current report. Publishes PAGE_READY if there is news and an
 * agent to hear it, after which the scheduler's orders apply to the collective. `sender` is the
 * transport's connection, or NULL for a chunk that did not pass through our `isend`.
 */
void report_ready(struct communicator *communicator, union handle step, const void *sender,
                  size_t chunk_bytes);

/* Counts an event of an op or step, and publishes PAGE_DONE for each collective that it ends. */
void report_progress(union handle handle, enum active_event event);
