#include "analysis/attribution/wall_clock.h"

#include "common/base/clock.h"

#include <string.h>

static int64_t skew_after(const struct wall_clock *clock, size_t step_count)
{
    return step_count > 0 ? clock->steps[step_count - 1].skew_ns : 0;
}

void wall_clock_step(struct wall_clock *clock, int64_t steady_ns, int64_t skew_ns)
{
    if (skew_ns == skew_after(clock, clock->count))
        return;
    if (clock->count == WALL_CLOCK_MAX_STEPS)
        memmove(clock->steps, clock->steps + 1, --clock->count * sizeof *clock->steps);
    clock->steps[clock->count++] = (struct wall_clock_step){steady_ns, skew_ns};
}

int64_t wall_clock_skew_at(const struct wall_clock *clock, int64_t steady_ns)
{
    size_t count = clock->count;

    while (count > 0 && clock->steps[count - 1].steady_ns > steady_ns)
        count--;
    return skew_after(clock, count);
}

int64_t wall_clock_skew_showing(const struct wall_clock *clock, int64_t unix_ns, int64_t first_ns,
                                int64_t last_ns)
{
    size_t fallback = SIZE_MAX;

    for (size_t count = clock->count + 1; count-- > 0;) {
        const int64_t skew_ns = skew_after(clock, count);
        const int64_t steady_ns = unix_ns - skew_ns;

        if (steady_ns < first_ns || steady_ns > last_ns)
            continue;
        if (wall_clock_skew_at(clock, steady_ns) == skew_ns)
            return skew_ns;
        fallback = fallback == SIZE_MAX ? count : fallback;
    }
    return skew_after(clock, fallback == SIZE_MAX ? clock->count : fallback);
}

static void shift(int64_t *time_ns, int64_t skew_ns)
{
    *time_ns = clock_later(*time_ns + skew_ns, 0);
}

void wall_clock_shift(struct explanation *explanation, int64_t skew_ns)
{
    struct explanation_episode *episodes = (struct explanation_episode *)explanation->episodes;

    shift(&explanation->from_unix_ns, skew_ns);
    shift(&explanation->to_unix_ns, skew_ns);
    for (size_t i = 0; i < explanation->episode_count; i++) {
        shift(&episodes[i].from_unix_ns, skew_ns);
        shift(&episodes[i].to_unix_ns, skew_ns);
    }
}
