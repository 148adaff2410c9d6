/*
 * When a member's next collective may come, going by its latest gaps.
 *
 * A standing order must be in force before a collective starts, but renewing it through a second of
 * compute would cost eighty messages. A wrong guess costs little: the collective starts free, and
 * gets its order one round trip later.
 */
#pragma once

#include <stdint.h>

#define RHYTHM_GAPS 16

/* A zeroed rhythm has seen nothing. */
struct rhythm {
    int64_t done_ns;
    int64_t gaps_ns[RHYTHM_GAPS];
    uint64_t gap_count;
};

void rhythm_note_ready(struct rhythm *rhythm, int64_t time_ns);
void rhythm_note_done(struct rhythm *rhythm, int64_t time_ns);

/*
 * The first time from `time_ns` on at which a collective may start; NEVER_NS if none is expected.
 */
int64_t rhythm_next_ns(const struct rhythm *rhythm, int64_t time_ns);
