/*
 * A stream is a queue of tasks, and a thread that runs them. Streams are never freed, so a position
 * in one stays good. Any thread may call. NULL is the current device's default stream.
 */
#pragma once

#include <driver_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct task {
    STAILQ_ENTRY(task) link;
    void (*run)(void *argument);
    void *argument;
    size_t copy_bytes;
    _Alignas(16) char copy[];
};

STAILQ_HEAD(task_queue, task);

struct task *task_create(void (*run)(void *), void *argument);
struct task *task_with_copy(void (*run)(void *), const void *argument, size_t bytes);

/* Takes the task, to run it or, during a capture, to put it in the graph. */
void stream_submit(cudaStream_t stream, struct task *task);

/* The graph that the stream is being captured into, or NULL. */
cudaGraph_t stream_capture(cudaStream_t stream);
void stream_join_capture(cudaStream_t stream, cudaGraph_t graph);

/* The moment when a stream has run so many tasks. All zero is one that has passed. */
struct position {
    cudaStream_t stream;
    uint64_t tasks;
};

/* After all that has been submitted so far. */
struct position stream_end(cudaStream_t stream);

bool position_has_passed(struct position position);
void position_await(struct position position);
