/* Starts child processes, and quotes their output when they fail. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

/* As fork(), but the child does not inherit output that has yet to be written. */
pid_t child_fork(struct error *error);

/* The exit status, or 128 plus the signal. */
int child_wait(pid_t pid);

/* False while the child runs. Otherwise it reaps the child, and sets `*status` as child_wait(). */
bool child_has_ended(pid_t pid, int *status);

/* A program whose output is kept in memory. A zeroed one has not been started. */
struct program {
    pid_t pid; /* 0 once it has been waited for */
    int log_fd;
    const char *name;
};

/*
 * `words` ends with NULL. The first is looked for on PATH, and then in the sbin folders, where
 * Debian keeps `ip` and `tc`. `input` may be NULL. The program dies with the calling thread.
 */
bool program_start(struct program *program, const char *name, const char *const *words,
                   const char *input, struct error *error);

/* Fails if the program has ended, and quotes its output. */
bool program_check(struct program *program, struct error *error);

/* Waits for the program to end. If it failed, the error quotes its output. */
bool program_finish(struct program *program, struct error *error);
