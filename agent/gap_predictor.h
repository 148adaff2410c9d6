/*
 * When a member's next collective may come, going by its latest gaps.
 *
 * A standing order must be in force before a collective starts, but renewing it through a second of
 * compute would cost eighty messages. A wrong guess costs little: the collective starts free, and
 * gets its order one round trip later.
 */
#pragma once

#include <stdint.h>

#define GAP_PREDICTOR_HISTORY 16

/* A zeroed one has seen nothing. */
struct gap_predictor {
    int64_t done_ns;
    int64_t gaps_ns[GAP_PREDICTOR_HISTORY];
    uint64_t gap_count;
};

void gap_predictor_note_ready(struct gap_predictor *gap_predictor, int64_t time_ns);
void gap_predictor_note_done(struct gap_predictor *gap_predictor, int64_t time_ns);

/*
 * The first time from `time_ns` on at which a collective may start; NEVER_NS if none is expected.
 */
int64_t gap_predictor_next_ns(const struct gap_predictor *gap_predictor, int64_t time_ns);
