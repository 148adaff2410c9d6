#include "testbed/process_group.h"

#include "common/base/array.h"
#include "testbed/child.h"
#include "testbed/shared.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

bool process_group_add(struct process_group *group, process_group_task *task, void *argument,
                       struct error *error)
{
    if (!ARRAY_RESERVE(group->members, group->member_capacity, group->member_count + 1))
        return error_no_memory(error);

    struct error *failure = shared_create(sizeof *failure);

    if (!failure)
        return error_no_memory(error);

    const pid_t pid = child_fork(error);

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(task(argument, failure) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    group->members[group->member_count++] = (struct group_member){pid > 0 ? pid : 0, failure};
    return pid > 0;
}

bool process_group_check(struct process_group *group, struct error *error)
{
    for (size_t i = 0; i < group->member_count; i++) {
        struct group_member *member = &group->members[i];
        int status;

        if (member->pid == 0 || !child_has_ended(member->pid, &status))
            continue;
        member->pid = 0;
        if (status == EXIT_SUCCESS)
            continue;
        if (member->failure->text[0])
            return error_set(error, "%s", member->failure->text);
        return error_set(error, "a process of the testbed ended with status %d", status);
    }
    return true;
}

bool process_group_has_ended(const struct process_group *group)
{
    for (size_t i = 0; i < group->member_count; i++) {
        if (group->members[i].pid != 0)
            return false;
    }
    return true;
}

void process_group_clear(struct process_group *group)
{
    for (size_t i = 0; i < group->member_count; i++) {
        if (group->members[i].pid != 0 && kill(group->members[i].pid, SIGKILL) == 0)
            child_wait(group->members[i].pid);
        shared_destroy(group->members[i].failure, sizeof(struct error));
    }
    free(group->members);
    *group = (struct process_group){0};
}
