/*
 * What a GPU's warps do side by side, as coroutines on one stream's thread. They take turns, and
 * the thread sleeps while none can move.
 */
#pragma once

#include "testbed/emulator/idle.h"

#include <stdint.h>

/* Returns when `run` has, as the first fiber. Once the flag is set, every wait ends in vain. */
void fibers_run(void (*run)(void *), void *argument, const uint32_t *abort_flag);

/* The rest is for fibers to call. A fiber joins those that it has spawned before it returns. */
void fiber_spawn(void (*run)(void *), void *argument);
void fiber_join(void);

/* Gives the others a turn, and returns when the condition holds. False means an abort. */
bool fiber_wait(idle_condition *is_ready, const void *argument);

bool fiber_is_aborted(void);
