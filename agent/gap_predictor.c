#include "agent/gap_predictor.h"

#include "common/base/clock.h"

/* A gap may be this part shorter or longer than one that has been seen. */
#define LEEWAY_DIVISOR 3

/* Until it has seen a few gaps, or for so long, it expects a collective at any time. */
#define MIN_GAPS 3
#define LEARNING_NS (2 * SECOND_NS)

void gap_predictor_note_ready(struct gap_predictor *gap_predictor, int64_t time_ns)
{
    if (gap_predictor->done_ns > 0)
        gap_predictor->gaps_ns[gap_predictor->gap_count++ % GAP_PREDICTOR_HISTORY] =
            clock_later(time_ns - gap_predictor->done_ns, 0);
    gap_predictor->done_ns = 0;
}

void gap_predictor_note_done(struct gap_predictor *gap_predictor, int64_t time_ns)
{
    gap_predictor->done_ns = time_ns;
}

int64_t gap_predictor_next_ns(const struct gap_predictor *gap_predictor, int64_t time_ns)
{
    const int64_t idle_ns = time_ns - gap_predictor->done_ns;
    int64_t next_ns = NEVER_NS;

    if (gap_predictor->gap_count < MIN_GAPS && idle_ns < LEARNING_NS)
        return time_ns;
    for (uint64_t i = 0; i < gap_predictor->gap_count && i < GAP_PREDICTOR_HISTORY; i++) {
        const int64_t gap_ns = gap_predictor->gaps_ns[i];
        const int64_t leeway_ns = gap_ns / LEEWAY_DIVISOR;

        if (idle_ns <= gap_ns + leeway_ns)
            next_ns = clock_earlier(
                next_ns, clock_later(gap_predictor->done_ns + gap_ns - leeway_ns, time_ns));
    }
    return next_ns;
}
