#include "tests/conformance/job/timings.h"

#include "common/base/array.h"
#include "common/base/clock.h"
#include "tests/conformance/job/rank.h"

#include <stdlib.h>

void timings_add(struct timings *timings, int64_t start_ns)
{
    const int64_t elapsed_ns = clock_now_ns() - start_ns;

    if (!ARRAY_RESERVE(timings->each_ns, timings->capacity, timings->count + 1))
        fail("out of memory");
    timings->each_ns[timings->count++] = elapsed_ns;
    timings->total_ns += elapsed_ns;
}

static int compare_times(const void *a, const void *b)
{
    const int64_t difference_ns = *(const int64_t *)a - *(const int64_t *)b;

    return (difference_ns > 0) - (difference_ns < 0);
}

static void print_time(const char *prefix, const char *name, int64_t ns)
{
    report(", \"%s%s_ms\": %.3f", prefix, name, 1e3 * clock_seconds(ns));
}

void timings_print(struct timings *timings, const char *prefix)
{
    const size_t count = timings->count;

    report(", \"%srounds\": %zu", prefix, count);
    if (count > 0) {
        qsort(timings->each_ns, count, sizeof *timings->each_ns, compare_times);
        print_time(prefix, "mean", timings->total_ns / (int64_t)count);
        print_time(prefix, "min", timings->each_ns[0]);
        print_time(prefix, "median", timings->each_ns[count / 2]);
        print_time(prefix, "max", timings->each_ns[count - 1]);
    }
    free(timings->each_ns);
    *timings = (struct timings){0};
}
