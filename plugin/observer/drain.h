/*
 * Ends all holds when the process exits, and lets what was held leave first.
 *
 * As a rule nothing is held by then (active.h). This is for the sends whose kernel we cannot see:
 * those that NCCL does not announce, and those that we relay. It also gives a kernel's last chunks
 * back the time that holds took from them, and waits for peers whom pacing has left too far behind
 * to take those chunks yet. Any thread may call.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Registers the exit handler, once. After CUDA has started, so that it runs before CUDA's own. */
void drain_prepare(void);

/* A send has gone under an order or a limit, as the job's other ranks' may have. */
void drain_note_pacing(void);

/* A send is held until about then. */
void drain_note_hold(int64_t until_ns, bool is_tracked);
bool drain_has_begun(void);
