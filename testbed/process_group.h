/*
 * Forked processes that work towards one result, so that the failure of any is the failure of all.
 * One thread may use a group.
 */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct group_member {
    pid_t pid;             /* 0 once it has been waited for */
    struct error *failure; /* shared */
};

/* A zeroed group is empty. */
struct process_group {
    struct group_member *members;
    size_t member_count;
    size_t member_capacity;
};

typedef bool process_group_task(void *argument, struct error *error);

/* Runs the task in a new process, which dies with this one. */
bool process_group_add(struct process_group *group, process_group_task *task, void *argument,
                       struct error *error);

/* Does not wait. If a member has failed, this fails with that member's error. */
bool process_group_check(struct process_group *group, struct error *error);

/* Whether every member had ended at the last process_group_check(). */
bool process_group_has_ended(const struct process_group *group);

/* Kills the members that still run, and empties the group. */
void process_group_clear(struct process_group *group);
