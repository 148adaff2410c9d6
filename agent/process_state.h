/* What the kernel says of a process that has fallen quiet. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process_places {
    const char *processes; /* /proc */
    const char *cgroups;   /* /sys/fs/cgroup */
};

/*
 * Whether it runs no code: a signal or a debugger has stopped it, its cgroup is frozen, or it is
 * dumping core. False also where those folders hide it.
 */
bool process_state_is_stopped_in(const struct process_places *places, uint32_t pid);

/* The same in the usual places. */
bool process_state_is_stopped(uint32_t pid);
