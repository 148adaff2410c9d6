/*
 * Forked processes that work towards one result, so that the failure of any is the failure of all.
 * One thread may use a crew.
 */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct crew_member {
    pid_t pid;             /* 0 once it has been waited for */
    struct error *failure; /* shared */
};

/* A zeroed crew is empty. */
struct crew {
    struct crew_member *members;
    size_t member_count;
    size_t member_capacity;
};

typedef bool crew_task(void *argument, struct error *error);

/* Runs the task in a new process, which dies with this one. */
bool crew_add(struct crew *crew, crew_task *task, void *argument, struct error *error);

/* Does not wait. Fails, with its reason, if a member has. */
bool crew_check(struct crew *crew, struct error *error);

/* As of the last check. */
bool crew_has_ended(const struct crew *crew);

/* Kills those that remain. */
void crew_clear(struct crew *crew);
