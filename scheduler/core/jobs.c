#include "scheduler/core/jobs.h"

/* How many of its ranks a live agent reports. Sets `bypass` if something keeps it from being paced.
 */
static uint32_t survey(const struct communicator *communicator, struct bypass_cause *bypass)
{
    const struct cluster_member *member;
    uint32_t rank_count = 0;

    LIST_FOREACH(member, &communicator->members, siblings) {
        if (!member->session)
            continue;
        rank_count += (uint32_t)member->rank_count;
        if (member->session->node == FABRIC_NONE)
            bypass_cause_set(bypass, BYPASS_HOST_NOT_IN_FABRIC, member->session->host);
        if (member->session->is_released)
            bypass_cause_set(bypass, BYPASS_HOST_RELEASED, member->session->host);
    }
    if (rank_count > 0 && rank_count < communicator->size) {
        bypass->reason = BYPASS_PARTLY_COVERED;
        bypass->count = rank_count;
        bypass->rank_count = communicator->size;
    }
    return rank_count;
}

/* Returns the size of the job's largest live communicator, or 0 where it has none. */
static uint32_t settle_communicators(struct streams *streams, struct cluster_job *job)
{
    struct communicator *communicator;
    uint32_t gpus = 0;

    MAP_FOR_EACH(communicator, &job->communicators) {
        if (survey(communicator, &job->bypass) > 0) {
            gpus = communicator->size > gpus ? communicator->size : gpus;
            continue;
        }
        streams_close_communicator(streams, communicator);
        if (!LIST_EMPTY(&communicator->members))
            continue;
        cluster_add_totals(&job->departed, &communicator->departed);
        map_remove(&job->communicators, &communicator->id, sizeof communicator->id);
        free(communicator);
    }
    return gpus;
}

static bool has_live_transfer(const struct cluster_job *job)
{
    const struct cluster_member *member;

    MAP_FOR_EACH(member, &job->transfers) {
        if (member->session)
            return true;
    }
    return false;
}

/*
 * The engine must not count on a job that will not obey it, nor keep a link for one that may not
 * fill it.
 */
static void apply_settings(const struct settings *settings, struct cluster_job *job)
{
    job->mode = settings_mode(settings, &job->key);
    job->mode_bypass = settings_bypass(settings, &job->key);
    job->limit_bps = settings_limit_bps(settings, &job->key);
    job->bypass.reason =
        job->mode_bypass == BYPASS_NONE && job->limit_bps > 0 ? BYPASS_LIMITED : job->mode_bypass;
}

static void tell_engine(const struct scheduler_context *context, struct cluster_job *job)
{
    const struct engine_job_info info = cluster_job_info(job);

    if (job->gpus > 0 && job->handle) {
        engine_update_job(context->engine, job->handle, &info, context->now_ns);
    } else if (job->gpus > 0) {
        job->handle = engine_add_job(context->engine, &info, context->now_ns);
        if (job->handle && job->has_policy_snapshot)
            engine_restore_snapshot(context->engine, job->handle, &job->policy_snapshot);
        job->has_policy_snapshot = false;
    } else if (job->handle) {
        engine_remove_job(context->engine, job->handle, context->now_ns);
        job->handle = NULL;
    }
}

void jobs_settle(struct streams *streams, const struct settings *settings, struct cluster_job *job)
{
    const struct scheduler_context *context = streams->context;
    const bool was_running = job->is_running;

    apply_settings(settings, job);
    job->gpus = settle_communicators(streams, job);
    tell_engine(context, job);
    job->is_running = job->gpus > 0 || has_live_transfer(job);
    fair_table_set_ended(&job->share, !job->is_running);
    if (job->is_running && !was_running) {
        log_info(context->log, "job %s has begun, for tenant %s", job->key.name, job->key.tenant);
    } else if (was_running && !job->is_running) {
        job->ended_ns = context->now_ns;
        log_info(context->log, "job %s has ended, or gone out of sight, for tenant %s",
                 job->key.name, job->key.tenant);
    }
}
