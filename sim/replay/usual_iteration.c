#include "sim/replay/usual_iteration.h"

#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>

/* Gaps that differ from the usual one by this part of it, on average, are replayed well by it. */
#define REGULAR_DEVIATION 0.1

typedef double measure_fn(const struct history_collective *first, size_t count);

static double elapsed_ns(const struct history_collective *first, size_t count)
{
    return (double)(first[count].ready_ns - first->ready_ns);
}

static double idle_ns(const struct history_collective *first, size_t count)
{
    double sum_ns = 0;

    for (size_t i = 1; i <= count; i++)
        sum_ns += (double)first[i].gap_ns;
    return sum_ns;
}

static double longest_gap_ns(const struct history_collective *first, size_t count)
{
    double longest_ns = 0;

    for (size_t i = 1; i <= count; i++)
        longest_ns = fmax(longest_ns, (double)first[i].gap_ns);
    return longest_ns;
}

/* Leaves each iteration's value in `values`. */
static double median(const struct cycle *cycle, measure_fn *measure, double *values)
{
    for (size_t k = 0; k < cycle->sample_count; k++)
        values[k] = measure(cycle->firsts[k], cycle->place_count);
    qsort(values, cycle->sample_count, sizeof *values, array_compare_doubles);
    return values[(cycle->sample_count - 1) / 2];
}

bool usual_iteration_measure(struct usual_iteration *usual, const struct cycle *cycle)
{
    double *values = calloc(cycle->sample_count, sizeof *values);
    double deviation_ns = 0;

    if (!values)
        return false;
    *usual = (struct usual_iteration){.count = cycle->place_count};
    usual->iteration_ns = fmax(median(cycle, elapsed_ns, values), 1);
    usual->idle_ns = median(cycle, idle_ns, values);
    usual->longest_gap_ns = median(cycle, longest_gap_ns, values);
    for (size_t k = 0; k < cycle->sample_count; k++) {
        /* One long pause does not make the others irregular. */
        deviation_ns += fmin(fabs(values[k] - usual->longest_gap_ns), usual->longest_gap_ns) /
                        (double)cycle->sample_count;
        usual->bytes +=
            history_bytes(cycle->firsts[k], cycle->place_count) / (double)cycle->sample_count;
    }
    usual->is_gap_regular =
        cycle->sample_count > 1 && deviation_ns <= REGULAR_DEVIATION * usual->longest_gap_ns;
    free(values);
    return true;
}

/* Contention adds elapsed time and never idle time, so only a change that both show counts. */
double usual_iteration_time_ratio(const struct usual_iteration *usual,
                                  const struct history_collective *first, size_t count)
{
    const double iterations = (double)count / (double)usual->count;
    const double more_elapsed_ns = elapsed_ns(first, count) / iterations - usual->iteration_ns;
    const double more_idle_ns = idle_ns(first, count) / iterations - usual->idle_ns;
    const double more_ns =
        fmax(fmin(more_elapsed_ns, more_idle_ns), 0) + fmin(fmax(more_elapsed_ns, more_idle_ns), 0);

    return 1 + more_ns / usual->iteration_ns;
}
