#include "engine/forecaster.h"

#include "engine/forecast.h"

/* So forecasts take a few percent of a core at most. */
#define REST_NS (5 * MILLISECOND_NS)

/*
 * Jobs drift in and out of step, so forecasts are made often, and a job's is the mean of about its
 * last so many. One that could not be made is tried again sooner.
 */
#define RENEWAL_NS (4 * SECOND_NS)
#define MEMORY_COUNT 15
#define RETRY_NS SECOND_NS

static bool needs_forecast(const struct engine *engine, const struct group *group)
{
    for (size_t i = 0; i < group->view.job_count; i++) {
        const struct engine_job *job = job_of(group->view.jobs[i]);

        if (job->view.is_shadowed && job->next_forecast_ns <= engine->now_ns)
            return true;
    }
    return false;
}

void forecaster_offer(struct engine *engine, struct group *group)
{
    if (engine->forecast || !engine->policy->is_checked || !needs_forecast(engine, group))
        return;
    engine->forecast = forecast_create(engine, group);
    for (size_t i = 0; i < group->view.job_count; i++) {
        struct engine_job *job = job_of(group->view.jobs[i]);

        job->is_in_forecast = engine->forecast != NULL;
        job->next_forecast_ns = engine->now_ns + RETRY_NS;
    }
}

static void add_forecast(struct engine_job *job, double saved)
{
    if (isnan(saved))
        return;
    job->forecast_count += job->forecast_count < MEMORY_COUNT;
    job->expected_saved += (saved - job->expected_saved) / job->forecast_count;
}

void forecaster_work(struct engine *engine)
{
    if (!engine->forecast || engine->now_ns < engine->forecast_rests_until_ns)
        return;
    engine->forecast_rests_until_ns = engine->now_ns + REST_NS;
    if (!forecast_continue(engine->forecast))
        return;
    for (struct engine_job *job = engine->jobs; job; job = job->next) {
        if (!job->is_in_forecast)
            continue;
        job->is_in_forecast = false;
        add_forecast(job, forecast_saved(engine->forecast, job->view.serial));
        job->next_forecast_ns = engine->now_ns + RENEWAL_NS;
    }
    forecast_destroy(engine->forecast);
    engine->forecast = NULL;
}
