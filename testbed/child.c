#include "testbed/child.h"

#include "common/base/array.h"
#include "common/base/name.h"
#include "common/base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How much of the end of a program's output an error quotes. */
#define QUOTED_BYTES 300

pid_t child_fork(struct error *error)
{
    fflush(NULL);

    const pid_t pid = fork();

    if (pid < 0)
        error_format(error, "cannot start a process: %s", strerror(errno));
    return pid;
}

static bool reap(pid_t pid, int flags, int *status)
{
    int word = W_EXITCODE(EXIT_FAILURE, 0);
    pid_t reaped;

    do
        reaped = waitpid(pid, &word, flags);
    while (reaped < 0 && errno == EINTR);
    *status = WIFEXITED(word) ? WEXITSTATUS(word) : 128 + WTERMSIG(word);
    return reaped != 0;
}

int child_wait(pid_t pid)
{
    int status;

    reap(pid, 0, &status);
    return status;
}

bool child_has_ended(pid_t pid, int *status)
{
    return reap(pid, WNOHANG, status);
}

static _Noreturn void exec_child(const char *const *words, const char *input, int log_fd)
{
    static const char *const folders[] = {"/usr/sbin", "/sbin"};
    const int input_fd = memfd_create("input", MFD_CLOEXEC);

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || dup2(log_fd, STDOUT_FILENO) < 0 ||
        dup2(log_fd, STDERR_FILENO) < 0 || dup2(input_fd, STDIN_FILENO) < 0 ||
        (input && pwrite(input_fd, input, strlen(input), 0) < 0))
        _exit(EXIT_FAILURE);
    execvp(words[0], (char *const *)words);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        execv(text_format("%s/%s", folders[i], words[0]).text, (char *const *)words);
    dprintf(STDERR_FILENO, "cannot run it: %s", strerror(errno));
    _exit(EXIT_FAILURE);
}

bool program_start(struct program *program, const char *name, const char *const *words,
                   const char *input, struct error *error)
{
    const int log_fd = memfd_create("log", MFD_CLOEXEC);

    if (log_fd < 0)
        return error_set(error, "cannot start %s: %s", name, strerror(errno));

    const pid_t pid = child_fork(error);

    if (pid == 0)
        exec_child(words, input, log_fd);
    if (pid < 0) {
        close(log_fd);
        return false;
    }
    *program = (struct program){pid, log_fd, name};
    return true;
}

static void quote(const struct program *program, int status, struct error *error)
{
    const off_t end = lseek(program->log_fd, 0, SEEK_END);
    char text[QUOTED_BYTES + 1] = "";

    if (pread(program->log_fd, text, QUOTED_BYTES, end > QUOTED_BYTES ? end - QUOTED_BYTES : 0) <=
        0)
        snprintf(text, sizeof text, "it ended with status %d", status);
    for (char *newline; (newline = strrchr(text, '\n'));)
        *newline = newline[1] ? ' ' : '\0';
    name_make_printable(text);
    error_format(error, "%s failed: %s", program->name, text);
}

static void release(struct program *program)
{
    close(program->log_fd);
    program->pid = 0;
}

bool program_check(struct program *program, struct error *error)
{
    int status;

    if (program->pid == 0 || !child_has_ended(program->pid, &status))
        return true;
    quote(program, status, error);
    release(program);
    return false;
}

bool program_finish(struct program *program, struct error *error)
{
    const int status = child_wait(program->pid);

    if (status != EXIT_SUCCESS)
        quote(program, status, error);
    release(program);
    return status == EXIT_SUCCESS;
}
