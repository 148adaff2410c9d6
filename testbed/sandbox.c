#include "testbed/sandbox.h"

#include "testbed/child.h"
#include "testbed/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define NAMESPACES (CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWPID)

#define NOT_ALLOWED                                                                             \
    "the testbed needs user namespaces, and %s: %s; allow them (the sysctls "                   \
    "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns, a container's " \
    "seccomp profile), or use tactus sim"

static char folder[32];

const char *sandbox_folder(void)
{
    return folder;
}

bool sandbox_write_setting(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    const bool is_written = fd >= 0 && write(fd, text, strlen(text)) >= 0;

    if (fd >= 0)
        close(fd);
    return is_written;
}

/* As root of the new namespaces, so that `ip` and `tc` keep their capabilities across exec. */
static bool enter_namespaces(struct error *error)
{
    char user_map[32];
    char group_map[32];

    snprintf(user_map, sizeof user_map, "0 %u 1", geteuid());
    snprintf(group_map, sizeof group_map, "0 %u 1", getegid());
    if (unshare(NAMESPACES) != 0)
        return error_set(error, NOT_ALLOWED, "could not make them", strerror(errno));
    if (!sandbox_write_setting("/proc/self/setgroups", "deny") ||
        !sandbox_write_setting("/proc/self/uid_map", user_map) ||
        !sandbox_write_setting("/proc/self/gid_map", group_map))
        return error_set(error, NOT_ALLOWED, "could not map its user", strerror(errno));
    return true;
}

/*
 * It is detached at once and reached through a descriptor. For that moment it hides the mount
 * point from every process of the sandbox.
 */
static int open_detached(const char *type, const char *point, unsigned long flags,
                         const char *options)
{
    if (mount("tactus", point, type, flags, options) != 0)
        return -1;

    const int fd = open(point, O_RDONLY | O_DIRECTORY);

    return umount2(point, MNT_DETACH) == 0 ? fd : -1;
}

int sandbox_open_sysfs(void)
{
    return open_detached("sysfs", "/sys", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
}

static bool set_up_mounts(struct error *error)
{
    const int fd = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0
                       ? open_detached("tmpfs", "/tmp", 0, "mode=700")
                       : -1;

    if (fd < 0)
        return error_set(error, NOT_ALLOWED, "could not mount in them", strerror(errno));
    snprintf(folder, sizeof folder, "/proc/self/fd/%d", fd);
    /* Containers often refuse this. Only tools that look a process up by number miss it. */
    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
    return true;
}

/*
 * Forks a child that is killed when this process dies. The first process of a pid namespace cannot
 * see its parent, so the child proves that it was in time by asking the parent over a socket.
 */
static pid_t fork_tethered(struct error *error)
{
    int ends[2];
    char byte = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_format(error, "cannot make a socket: %s", strerror(errno));
        return -1;
    }

    const pid_t pid = child_fork(error);
    const int fd = ends[pid == 0];

    close(ends[pid != 0]);
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
                     send(fd, &byte, 1, MSG_NOSIGNAL) != 1 || recv(fd, &byte, 1, 0) != 1))
        _exit(EXIT_FAILURE);
    if (pid > 0 && recv(fd, &byte, 1, 0) == 1)
        send(fd, &byte, 1, MSG_NOSIGNAL);
    close(fd);
    return pid;
}

/* A new pid namespace takes in only the children of its maker, so there is a process between. */
static bool run_inside(sandbox_body *body, void *argument, struct error *error)
{
    if (!enter_namespaces(error))
        return false;

    const pid_t pid = fork_tethered(error);

    if (pid == 0)
        _exit(set_up_mounts(error) && body(argument, error) ? EXIT_SUCCESS : EXIT_FAILURE);
    if (pid < 0)
        return false;

    const int status = child_wait(pid);

    if (status != EXIT_SUCCESS && !error->text[0])
        error_format(error, "the testbed's supervisor ended with status %d", status);
    return status == EXIT_SUCCESS;
}

bool sandbox_start(struct sandbox *sandbox, sandbox_body *body, void *argument, struct error *error)
{
    sandbox->failure = shared_create(sizeof *sandbox->failure);
    if (!sandbox->failure)
        return error_no_memory(error);
    sandbox->pid = fork_tethered(error);
    if (sandbox->pid == 0)
        _exit(run_inside(body, argument, sandbox->failure) ? EXIT_SUCCESS : EXIT_FAILURE);
    if (sandbox->pid < 0)
        shared_destroy(sandbox->failure, sizeof *sandbox->failure);
    return sandbox->pid > 0;
}

bool sandbox_wait(struct sandbox *sandbox, struct error *error)
{
    const bool has_succeeded = child_wait(sandbox->pid) == EXIT_SUCCESS;

    if (!has_succeeded && sandbox->failure->text[0])
        *error = *sandbox->failure;
    else if (!has_succeeded)
        error_format(error, "the testbed's supervisor was killed");
    shared_destroy(sandbox->failure, sizeof *sandbox->failure);
    return has_succeeded;
}

void sandbox_kill(struct sandbox *sandbox)
{
    struct error ignored;

    kill(sandbox->pid, SIGKILL);
    sandbox_wait(sandbox, &ignored);
}
