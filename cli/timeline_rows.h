/* Puts a timeline's tracks in order, says whose each is, and finds what it lacks. */
#pragma once

#include "common/base/error.h"
#include "common/wire/timeline.h"

struct timeline_row {
    const struct timeline_track *track;
    uint32_t communicator; /* numbered from 1, the largest first */
    uint32_t rank;         /* in the largest communicator of its worker, as in a health */
    bool is_culprit;
};

struct timeline_rows {
    struct timeline_row *items; /* by host, rank and communicator */
    size_t count;
    size_t unknown_count;
    uint64_t absent_count; /* ranks of these communicators that have no track */
    bool has_culprit[HEALTH_MAX_NAMED];
};

/* The rows borrow the tracks. The caller frees `items`. */
bool timeline_rows_build(struct timeline_rows *rows, const struct health *health,
                         const struct timeline_track *tracks, size_t count, struct error *error);
