#include "testbed/emulator/cuda/task.h"

#include "testbed/emulator/process.h"

#include <string.h>

struct task *task_create(void (*run)(void *), void *argument)
{
    struct task *task = allocate(sizeof *task);

    *task = (struct task){.run = run, .argument = argument};
    return task;
}

struct task *task_with_copy(void (*run)(void *), const void *argument, size_t bytes)
{
    struct task *task = allocate(sizeof *task + bytes);

    *task = (struct task){.run = run, .argument = task->copy, .copy_bytes = bytes};
    memcpy(task->copy, argument, bytes);
    return task;
}

struct task *task_duplicate(const struct task *task)
{
    return task->copy_bytes > 0 ? task_with_copy(task->run, task->copy, task->copy_bytes)
                                : task_create(task->run, task->argument);
}
