/*
 * The exit handler, which ends all holds and lets the held chunks leave before the process does.
 *
 * As a rule nothing is held by then (active.h). The exceptions are sends whose kernel we cannot
 * see: untracked ones, and those that we relay. The handler also makes up the time that holds took
 * from a kernel's last chunks, and waits for peers that pacing has left too far behind to receive
 * them yet. Any thread may call.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Registers the handler, once. Call it after CUDA has started, so that it runs before CUDA's own.
 */
void drain_prepare(void);

/* A send has been paced, so the job's other ranks may be running behind. */
void drain_note_pacing(void);

/* A send is held until about then. */
void drain_note_hold(int64_t until_ns, bool is_tracked);
bool drain_has_begun(void);
