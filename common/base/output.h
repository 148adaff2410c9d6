/*
 * A file that a command writes for its user. It takes the place of an earlier one only when it is
 * whole and on disk, and only as its claim allows (claim.h). "-" is standard output; that, a pipe
 * or a device is written directly.
 */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

struct output {
    FILE *stream;
    const char *path; /* must outlive the output */
    char *target;     /* the path, past any symbolic link */
    char *temporary;  /* NULL when writing directly */
};

/* Unless all users may read the input, this process's new outputs get the mode 600 from now on. */
void output_inherit_privacy(const char *input_path);

/* Fails where output_open() would, and leaves nothing behind. A NULL path is no output. */
bool output_check(const char *path, struct error *error);

/* Success must be followed by output_commit() or output_abandon(). */
bool output_open(struct output *output, const char *path, struct error *error);

/* The same for a daemon's own regular file, which needs no claim and gets the mode 600. */
bool output_open_private(struct output *output, const char *path, struct error *error);

/* Fails if any write to the stream has. */
bool output_commit(struct output *output, struct error *error);

void output_abandon(struct output *output);
