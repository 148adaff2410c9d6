#include "testbed/crew.h"

#include "common/base/array.h"
#include "testbed/child.h"
#include "testbed/shared.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

bool crew_add(struct crew *crew, crew_task *task, void *argument, struct error *error)
{
    if (!ARRAY_RESERVE(crew->members, crew->member_capacity, crew->member_count + 1))
        return error_no_memory(error);

    struct error *failure = shared_create(sizeof *failure);

    if (!failure)
        return error_no_memory(error);

    const pid_t pid = child_fork(error);

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(task(argument, failure) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    crew->members[crew->member_count++] = (struct crew_member){pid > 0 ? pid : 0, failure};
    return pid > 0;
}

bool crew_check(struct crew *crew, struct error *error)
{
    for (size_t i = 0; i < crew->member_count; i++) {
        struct crew_member *member = &crew->members[i];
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

bool crew_has_ended(const struct crew *crew)
{
    for (size_t i = 0; i < crew->member_count; i++) {
        if (crew->members[i].pid != 0)
            return false;
    }
    return true;
}

void crew_clear(struct crew *crew)
{
    for (size_t i = 0; i < crew->member_count; i++) {
        if (crew->members[i].pid != 0 && kill(crew->members[i].pid, SIGKILL) == 0)
            child_wait(crew->members[i].pid);
        shared_destroy(crew->members[i].failure, sizeof(struct error));
    }
    free(crew->members);
    *crew = (struct crew){0};
}
