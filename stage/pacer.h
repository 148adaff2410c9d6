/* Reads and writes blocks. The side that crosses the network is paced, and counted in the tally. */
#pragma once

#include "common/base/error.h"
#include "stage/options.h"

struct pacer {
    const struct staging_options *options;
    struct staging_tally *tally;
    struct tactus_transfer *transfer;
    /* A drain reads old copies against its own direction, which takes a second transfer. */
    struct tactus_transfer *read_back;
    uint64_t read_back_bytes; /* of those planned */
    bool has_begun_read_back;
};

enum move {
    MOVE_READ_SOURCE,
    MOVE_WRITE_COPY,
    MOVE_CHECK_SOURCE, /* this and those below read only to compare */
    MOVE_CHECK_COPY,
    MOVE_CHECK_LOCAL, /* a file that is known not to lie across the network */
};

/* Before pacer_begin(): adds bytes to those that the deadline must allow for, if they are paced. */
void pacer_plan(struct pacer *pacer, enum move move, uint64_t bytes);

void pacer_begin(struct pacer *pacer);
void pacer_finish(struct pacer *pacer);

/* Corrects the plan, if there is one. */
void pacer_replan(struct pacer *pacer, int64_t more_bytes);

bool pacer_move(struct pacer *pacer, enum move move, int fd, void *block, uint64_t offset,
                size_t bytes, struct error *error);
