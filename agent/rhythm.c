#include "agent/rhythm.h"

#include "common/base/clock.h"

/* A gap may be this part shorter or longer than one that has been seen. */
#define LEEWAY_DIVISOR 3

/* Until it has seen a few gaps, or for so long, it expects a collective at any time. */
#define MIN_GAPS 3
#define LEARNING_NS (2 * SECOND_NS)

void rhythm_note_ready(struct rhythm *rhythm, int64_t time_ns)
{
    if (rhythm->done_ns > 0)
        rhythm->gaps_ns[rhythm->gap_count++ % RHYTHM_GAPS] =
            clock_later(time_ns - rhythm->done_ns, 0);
    rhythm->done_ns = 0;
}

void rhythm_note_done(struct rhythm *rhythm, int64_t time_ns)
{
    rhythm->done_ns = time_ns;
}

int64_t rhythm_next_ns(const struct rhythm *rhythm, int64_t time_ns)
{
    const int64_t idle_ns = time_ns - rhythm->done_ns;
    int64_t next_ns = NEVER_NS;

    if (rhythm->gap_count < MIN_GAPS && idle_ns < LEARNING_NS)
        return time_ns;
    for (uint64_t i = 0; i < rhythm->gap_count && i < RHYTHM_GAPS; i++) {
        const int64_t gap_ns = rhythm->gaps_ns[i];
        const int64_t leeway_ns = gap_ns / LEEWAY_DIVISOR;

        if (idle_ns <= gap_ns + leeway_ns)
            next_ns =
                clock_earlier(next_ns, clock_later(rhythm->done_ns + gap_ns - leeway_ns, time_ns));
    }
    return next_ns;
}
