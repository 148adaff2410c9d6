/*
 * A transfer is a job of its own, with one communicator and one pattern, so that groups, progress
 * and the estimator count it as they do any other. Its size may be unknown or wrong, so its one
 * collective is made too long ever to end.
 */
#include "engine/engine.h"
#include "engine/state.h"

#include <stdlib.h>

/* A year at solo speed, of which a double still resolves a few nanoseconds. */
#define ENDLESS_S 3e7

struct engine_transfer {
    struct policy_transfer view;
    struct engine_job *job;
    double solo_bytes_per_s;
    double earlier_bytes;
    bool is_ignored; /* by the policy */
};

static struct engine_pattern *add_stream(struct engine *engine, struct engine_job *job,
                                         const struct engine_transfer_info *info,
                                         struct error *error)
{
    struct engine_communicator *communicator = engine_add_communicator(engine, job, info->owner);
    struct connection parts[FABRIC_MAX_CONNECTIONS];
    const uint32_t count = info->connection_count > 0 ? info->connection_count : 1;

    if (!communicator) {
        (void)error_no_memory(error);
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = info->flow;
        parts[i].share = 1.0 / count;
    }
    communicator->view.transfer = &job->transfer->view;
    return engine_add_pattern(engine, communicator, parts, count, error);
}

struct engine_transfer *engine_add_transfer(struct engine *engine,
                                            const struct engine_transfer_info *info, int64_t now_ns,
                                            struct error *error)
{
    const struct engine_job_info job_info = {.weight = info->weight};
    struct engine_transfer *transfer = calloc(1, sizeof *transfer);
    struct engine_job *job = transfer ? engine_add_job(engine, &job_info, now_ns) : NULL;

    if (!job) {
        free(transfer);
        (void)error_no_memory(error);
        return NULL;
    }
    job->transfer = transfer;

    struct engine_pattern *pattern = add_stream(engine, job, info, error);

    if (!pattern) {
        engine_remove_job(engine, job, now_ns);
        return NULL;
    }
    transfer->job = job;
    transfer->solo_bytes_per_s = pattern->solo_bytes_per_s;
    transfer->earlier_bytes = isfinite(info->done_bytes) ? fmax(info->done_bytes, 0) : 0;
    transfer->is_ignored = !engine->policy->paces_transfers;
    transfer->view.deadline_ns = info->deadline_ns;
    if (isfinite(info->bytes) && info->bytes > transfer->earlier_bytes)
        transfer->view.size_s = (info->bytes - transfer->earlier_bytes) / pattern->solo_bytes_per_s;
    if (transfer->is_ignored)
        engine_remove_pattern(engine, pattern, now_ns);
    else
        engine_ready(engine, pattern, ENDLESS_S * pattern->solo_bytes_per_s, now_ns);
    return transfer;
}

double engine_transfer_solo_bytes_per_s(const struct engine_transfer *transfer)
{
    return transfer->solo_bytes_per_s;
}

void engine_transfer_progress(struct engine *engine, struct engine_transfer *transfer,
                              double done_bytes, int64_t now_ns)
{
    const double done_s = (done_bytes - transfer->earlier_bytes) / transfer->solo_bytes_per_s;

    engine_progress(engine, transfer->job->communicators, done_s / ENDLESS_S, now_ns);
}

void engine_remove_transfer(struct engine *engine, struct engine_transfer *transfer, int64_t now_ns)
{
    engine_remove_job(engine, transfer->job, now_ns);
}

enum bypass_reason engine_transfer_bypass(const struct engine_transfer *transfer)
{
    return transfer->is_ignored ? BYPASS_POLICY_IGNORES_TRANSFERS : transfer->job->bypass;
}
