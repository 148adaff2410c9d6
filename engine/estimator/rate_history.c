#include "engine/estimator/rate_history.h"

#include <math.h>

static double overlap_ns(int64_t tick, int64_t from_ns, int64_t to_ns)
{
    return (double)(clock_earlier(to_ns, (tick + 1) * HISTORY_TICK_NS) -
                    clock_later(from_ns, tick * HISTORY_TICK_NS));
}

void history_add(struct rate_history *history, int64_t from_ns, int64_t to_ns,
                 struct history_tick work)
{
    const int64_t last = to_ns / HISTORY_TICK_NS;
    const int64_t oldest = clock_later(last - HISTORY_TICKS + 1, 0);

    for (int64_t tick = clock_later(history->newest + 1, oldest); tick <= last; tick++)
        history->ticks[tick % HISTORY_TICKS] = (struct history_tick){0};
    history->newest = last;
    for (int64_t tick = clock_later(from_ns / HISTORY_TICK_NS, oldest); tick <= last; tick++) {
        const double part =
            to_ns > from_ns ? overlap_ns(tick, from_ns, to_ns) / (double)(to_ns - from_ns) : 1;
        struct history_tick *sum = &history->ticks[tick % HISTORY_TICKS];

        sum->done_s += (float)part * work.done_s;
        sum->expected_s += (float)part * work.expected_s;
        sum->allowed_s += (float)part * work.allowed_s;
    }
}

void history_note_speed(struct rate_history *history, double speed)
{
    struct history_tick *tick = &history->ticks[history->newest % HISTORY_TICKS];

    tick->top_speed = fmaxf(tick->top_speed, (float)speed);
}

void history_absorb(struct rate_history *history, const struct rate_history *other, double share,
                    int64_t now_ns)
{
    history_add(history, now_ns, now_ns, (struct history_tick){0});
    for (int64_t tick = clock_later(history->newest - HISTORY_TICKS + 1, 0);
         tick <= history->newest; tick++)
        history->ticks[tick % HISTORY_TICKS].done_s +=
            (float)share * history_at(other, tick).done_s;
}

double history_done_s(const struct rate_history *history, int64_t from_ns, int64_t to_ns)
{
    double done_s = 0;

    for (int64_t tick = from_ns / HISTORY_TICK_NS; tick <= to_ns / HISTORY_TICK_NS; tick++)
        done_s += (double)history_at(history, tick).done_s * overlap_ns(tick, from_ns, to_ns);
    return done_s / (double)HISTORY_TICK_NS;
}
