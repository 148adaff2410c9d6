#include "engine/estimator/trail.h"

static double overlap_ns(int64_t tick, int64_t from_ns, int64_t to_ns)
{
    return (double)(clock_earlier(to_ns, (tick + 1) * TRAIL_TICK_NS) -
                    clock_later(from_ns, tick * TRAIL_TICK_NS));
}

void trail_add(struct trail *trail, int64_t from_ns, int64_t to_ns, double done_s,
               double expected_s)
{
    const int64_t last = to_ns / TRAIL_TICK_NS;
    const int64_t oldest = clock_later(last - TRAIL_TICKS + 1, 0);

    for (int64_t tick = clock_later(trail->newest + 1, oldest); tick <= last; tick++)
        trail->ticks[tick % TRAIL_TICKS] = (struct trail_tick){0, 0};
    trail->newest = last;
    for (int64_t tick = clock_later(from_ns / TRAIL_TICK_NS, oldest); tick <= last; tick++) {
        const double part =
            to_ns > from_ns ? overlap_ns(tick, from_ns, to_ns) / (double)(to_ns - from_ns) : 1;

        trail->ticks[tick % TRAIL_TICKS].done_s += (float)(part * done_s);
        trail->ticks[tick % TRAIL_TICKS].expected_s += (float)(part * expected_s);
    }
}

void trail_absorb(struct trail *trail, const struct trail *other, double share, int64_t now_ns)
{
    trail_add(trail, now_ns, now_ns, 0, 0);
    for (int64_t tick = clock_later(trail->newest - TRAIL_TICKS + 1, 0); tick <= trail->newest;
         tick++)
        trail->ticks[tick % TRAIL_TICKS].done_s += (float)share * trail_at(other, tick).done_s;
}

double trail_done_s(const struct trail *trail, int64_t from_ns, int64_t to_ns)
{
    double done_s = 0;

    for (int64_t tick = from_ns / TRAIL_TICK_NS; tick <= to_ns / TRAIL_TICK_NS; tick++)
        done_s += (double)trail_at(trail, tick).done_s * overlap_ns(tick, from_ns, to_ns);
    return done_s / (double)TRAIL_TICK_NS;
}
