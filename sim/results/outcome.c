#include "sim/results/outcome.h"

#include <math.h>
#include <string.h>

static struct text percent_of(double value, const struct estimate *estimate)
{
    if (estimate->count < 2)
        return text_format("%.1f%%", 100 * value);
    return text_format("%.1f%% (+-%.1f)", 100 * value, 100 * estimate_ci95(estimate));
}

static struct text effect_on_gpu_hours(const struct estimate *saved)
{
    const double size = fabs(saved->mean);
    const char *doubt = estimate_ci95(saved) > size ? ", which may be chance" : "";

    if (size < FOLD_NEGLIGIBLE)
        return text_format("makes next to no difference to GPU-hours");
    if (saved->mean > 0)
        return text_format("saves %s of GPU-hours%s", percent_of(size, saved).text, doubt);
    return text_format("is a loss: it costs %s more GPU-hours%s", percent_of(size, saved).text,
                       doubt);
}

static struct text effect_on_worst_job(const struct folded_run *run)
{
    const struct estimate *ratio = &run->worst_job_ratio;

    if (run->starved_jobs > 0)
        return text_format("It starves a job");
    if (ratio->mean > 1 + FOLD_NEGLIGIBLE)
        return text_format("Its worst job is %s slower", percent_of(ratio->mean - 1, ratio).text);
    return text_format("No job is slower");
}

struct text outcome_of(const struct folded_run *run)
{
    if (run->gpu_hours_saved.count == 0 || strcmp(run->policy, "fair") == 0)
        return (struct text){0};
    return text_format("%s %s. %s.", run->policy, effect_on_gpu_hours(&run->gpu_hours_saved).text,
                       effect_on_worst_job(run).text);
}
