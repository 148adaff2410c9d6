/*
 * Runs a foreign library or program in a child process, so that it cannot crash, hang or print in
 * ours. Only for a process with one thread.
 */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

/* Calls `body` on a copy of `state`, which is copied back only if the call returns. */
bool child_call(void (*body)(void *state), void *state, size_t state_bytes, struct error *error);

/* Runs a program to its end and gives what it printed, or NULL. The caller closes the stream. */
FILE *child_output(const char *const *words);
