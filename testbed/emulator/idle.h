/*
 * Sleeping where a GPU and NCCL's threads would spin, so that many ranks can share few processors.
 *
 * A kernel and the proxy thread that serves it wake each other. What comes from the network or from
 * another process is polled for, less often the longer that nothing has happened. Any thread may
 * call.
 */
#pragma once

#include <stdbool.h>

typedef bool idle_condition(const void *argument);

/* Says that a kernel has changed something that a proxy thread may wait for. */
void idle_note_progress(void);

/* Sleeps for one poll's interval at most. Meanwhile, other threads may test the condition. */
void idle_sleep(idle_condition *is_ready, const void *argument);
