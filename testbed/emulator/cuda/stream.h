/*
 * A stream is a queue of tasks, and a thread that runs them. Streams are never freed, so a position
 * in one stays good. Any thread may call. NULL is the current device's default stream.
 */
#pragma once

#include "testbed/emulator/cuda/capture.h"

#include <stdint.h>

/* Takes the task, to run it or, during a capture, to put it in the graph. */
void stream_submit(cudaStream_t stream, struct task *task);

/* The capture that the stream takes part in now, or NULL. */
struct capture *stream_capture(cudaStream_t stream);
void stream_join_capture(cudaStream_t stream, struct capture *capture);

/* The point at which a stream has run this many tasks. A zeroed position has passed. */
struct position {
    cudaStream_t stream;
    uint64_t tasks;
};

/* After all that has been submitted so far. */
struct position stream_end(cudaStream_t stream);

bool position_has_passed(struct position position);
void position_await(struct position position);
