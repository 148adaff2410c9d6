/* A task is one call that a stream runs in order: a kernel, a copy or a host function. */
#pragma once

#include <stddef.h>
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
struct task *task_duplicate(const struct task *task);
