#include "common/base/clock.h"

#include <errno.h>
#include <limits.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t clock_coarse_ns(void)
{
    return read_ns(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_unix_ns(void)
{
    return read_ns(CLOCK_REALTIME);
}

void clock_sleep_until(int64_t deadline_ns)
{
    const struct timespec deadline = clock_timespec(deadline_ns);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

int clock_timeout_ms(int64_t deadline_ns, int64_t now_ns)
{
    if (deadline_ns == NEVER_NS)
        return -1;
    if (deadline_ns <= now_ns)
        return 0;
    return (int)clock_earlier((deadline_ns - now_ns - 1) / MILLISECOND_NS + 1, INT_MAX);
}
