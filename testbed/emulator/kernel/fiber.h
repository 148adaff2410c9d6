/*
 * Coroutines on one stream's thread, for work that a GPU's warps do side by side. The thread sleeps
 * while no fiber can make progress.
 */
#pragma once

#include "testbed/emulator/idle.h"

#include <stdint.h>

/* Runs `run` as the first fiber, to its end. Once the flag is set, every wait returns false. */
void fibers_run(void (*run)(void *), void *argument, const uint32_t *abort_flag);

/* The rest is for fibers to call. A fiber joins those that it has spawned before it returns. */
void fiber_spawn(void (*run)(void *), void *argument);
void fiber_join(void);

/* Yields to the other fibers, and returns when the condition holds. False means an abort. */
bool fiber_wait(idle_condition *is_ready, const void *argument);

bool fiber_is_aborted(void);
