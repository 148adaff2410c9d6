/* One line of a rehearsal's input: a fault to inject, or a command such as `clear`. */
#pragma once

#include "common/base/text.h"
#include "testbed/layout.h"

#include <stdio.h>

enum instruction_kind {
    INSTRUCTION_STOP,
    INSTRUCTION_KILL,
    INSTRUCTION_HANG,
    INSTRUCTION_WRONG_KIND,
    INSTRUCTION_WRONG_SIZE,
    INSTRUCTION_SLOW,
    INSTRUCTION_PAUSE,
    INSTRUCTION_LINK,
    INSTRUCTION_CUT,
    INSTRUCTION_TRAFFIC,
    INSTRUCTION_CLEAR,
    INSTRUCTION_ITERATIONS,
    INSTRUCTION_HELP,
    INSTRUCTION_QUIT,
    INSTRUCTION_NONE, /* an empty line, or a comment */
};

/* Each kind sets the members that its operands name. */
struct instruction {
    enum instruction_kind kind;
    size_t job;
    uint32_t rank;
    uint32_t link; /* of the layout */
    uint32_t from; /* hosts of the fabric */
    uint32_t to;
    double fraction;
    double rate_bps;
    int64_t time_ns;
};

/* Cuts the line into words. Double quotes keep a name with spaces whole. */
bool instruction_parse(struct instruction *instruction, char *line, const struct scenario *scenario,
                       const struct layout *layout, struct error *error);

/* One line that confirms a fault. */
struct text instruction_describe(const struct instruction *instruction,
                                 const struct scenario *scenario, const struct layout *layout);

void instruction_write_help(FILE *stream);
