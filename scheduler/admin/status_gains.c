#include "scheduler/admin/status_gains.h"

#include <math.h>

static double ratio_of(double saved)
{
    return isfinite(saved) ? 1 - saved : 0;
}

void status_gains_describe_job(const struct cluster_job *job, struct status_job *described)
{
    if (!job->handle)
        return;

    const struct gain measured = engine_measured_gain(job->handle);

    described->gpus = job->gpus;
    described->measured_ratio = ratio_of(measured.saved);
    described->measured_ci95 = isfinite(measured.ci95) ? measured.ci95 : 0;
    if (job->mode == MODE_SHADOW && job->mode_bypass == BYPASS_NONE)
        described->expected_ratio = ratio_of(engine_expected_saving(job->handle));
}

/* A job of which nothing is known, or that is not paced, counts as neither gaining nor losing. */
void status_gains_sum(struct status *status)
{
    double gpus = 0;
    double measured = 0;
    double expected = 0;
    bool is_measured = false;
    bool is_expected = false;
    bool is_forecast = false;
    bool is_pending = false;

    for (size_t i = 0; i < status->job_count; i++) {
        const struct status_job *job = &status->jobs[i];
        const bool is_paced = job->mode == MODE_ACTIVE && job->bypass == BYPASS_NONE;

        if (job->gpus == 0)
            continue;
        gpus += job->gpus;
        measured += job->gpus * (is_paced && job->measured_ratio > 0 ? job->measured_ratio : 1);
        expected += job->gpus * (job->expected_ratio > 0 ? job->expected_ratio : 1);
        is_measured |= is_paced && job->measured_ratio > 0;
        is_expected |= job->expected_ratio > 0;
        is_forecast |= job->expected_ratio > 0 && job->bypass == BYPASS_NONE;
        is_pending |= job->mode == MODE_SHADOW && job->expected_ratio == 0;
    }
    status->measured_ratio = is_measured ? measured / gpus : 0;
    /* Jobs that contend with none would otherwise pass for a forecast of no gain. */
    status->expected_ratio = is_expected && (is_forecast || !is_pending) ? expected / gpus : 0;
}
