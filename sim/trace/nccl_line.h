/*
 * The lines of NCCL_DEBUG=INFO that matter here, found wherever they stand: behind a launcher's
 * prefix, in colour, or glued to a progress bar or to one another.
 *
 *   AllReduce: opCount 1a sendbuff B ... count N datatype D ... root R comm P [nranks=N]
 *   comm P rank R nranks N cudaDev D nvmlDev G ... commId I       or ... parent P ... color C
 *   comm P rank R nRanks N nNodes H localRanks L
 *
 * Of a line of NCCL_DEBUG=TRACE, only the time since its process started NCCL is read.
 */
#pragma once

#include "sim/trace/call_log.h"

struct nccl_line {
    struct log_record record; /* without its bytes */
    bool is_broken;           /* only the start of a call */
    int64_t count;
    int64_t datatype;
    int64_t tick_ns;
};

/* Removes the terminal's escape sequences, in place. */
void nccl_line_strip_colours(char *text);

/* Finds the next from `*text` on, in the line that starts at `start`, and moves past it. */
bool nccl_line_next(const char *start, const char **text, struct nccl_line *line);
