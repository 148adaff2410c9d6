/* Copies standard input to standard output as a paced transfer, for `tactus pipe`. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <sys/stat.h>
#include <tactus/client.h>

struct pipe_ends {
    struct stat input;
    struct stat output;
    uint64_t input_bytes; /* still to be read from a file; 0 for any other input */
};

/* Fails if an end is closed, or if both are the same file. */
bool pipe_examine(struct pipe_ends *ends, struct error *error);

/* Copies to the end of the input, finishes the transfer, and closes standard output. */
bool pipe_copy(const struct pipe_ends *ends, struct tactus_transfer *transfer, struct error *error);
