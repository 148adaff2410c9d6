#include "plugin/launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Long enough to read a large library from a busy network file system. */
#define TIMEOUT_S 30

/* Forks. The child reads nothing, prints only to `output_fd` if that is not -1, and cannot hang. */
static pid_t fork_confined(int output_fd)
{
    const pid_t pid = fork();

    if (pid != 0)
        return pid;

    const int nothing = open("/dev/null", O_RDWR);
    sigset_t none;

    dup2(nothing, STDIN_FILENO);
    dup2(output_fd >= 0 ? output_fd : nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(TIMEOUT_S);
    return 0;
}

/* Returns the signal that ended the child, or 0. */
static int await(pid_t pid)
{
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

/* `shared` holds the state and then one byte, which says that `body` returned. */
static bool call_on(void (*body)(void *state), char *shared, size_t state_bytes,
                    struct error *error)
{
    const pid_t pid = fork_confined(-1);

    if (pid < 0)
        return error_set(error, "cannot start a process: %s", strerror(errno));
    if (pid == 0) {
        body(shared);
        shared[state_bytes] = true;
        _exit(0);
    }

    const int ending = await(pid);

    if (shared[state_bytes])
        return true;
    if (ending == SIGALRM)
        return error_set(error, "it hung for %d seconds", TIMEOUT_S);
    return error_set(error, "it crashed (%s)", ending ? strsignal(ending) : "an early exit");
}

bool child_call(void (*body)(void *state), void *state, size_t state_bytes, struct error *error)
{
    char *shared =
        mmap(NULL, state_bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return error_no_memory(error);
    memcpy(shared, state, state_bytes);

    const bool has_returned = call_on(body, shared, state_bytes, error);

    if (has_returned)
        memcpy(state, shared, state_bytes);
    munmap(shared, state_bytes + 1);
    return has_returned;
}

FILE *child_output(const char *const *words)
{
    const int fd = memfd_create("output", MFD_CLOEXEC);

    if (fd < 0)
        return NULL;

    const pid_t pid = fork_confined(fd);

    if (pid == 0) {
        execvp(words[0], (char *const *)words);
        _exit(1);
    }
    if (pid > 0)
        await(pid);
    lseek(fd, 0, SEEK_SET);

    FILE *stream = fdopen(fd, "r");

    if (!stream)
        close(fd);
    return stream;
}
