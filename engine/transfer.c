/*
 * A transfer is a stream of its own kind: it has no end that the engine can predict, and reports
 * bytes, not a fraction. It is held in a job of its own, so that it is grouped like any other.
 */
#include "engine/awaited.h"
#include "engine/engine.h"

#include <inttypes.h>

static struct engine_pattern *add_stream(struct engine *engine, struct engine_job *job,
                                         const struct engine_transfer_info *info,
                                         struct error *error)
{
    struct engine_communicator *communicator = engine_add_communicator(engine, job, info->owner);
    struct connection parts[FABRIC_MAX_CONNECTIONS];
    const uint32_t count = info->connection_count > 0 ? info->connection_count : 1;

    if (count > FABRIC_MAX_CONNECTIONS) {
        error_format(error, "a transfer has %" PRIu32 " connections, and may have at most %d",
                     count, FABRIC_MAX_CONNECTIONS);
        return NULL;
    }
    if (!communicator) {
        (void)error_no_memory(error);
        return NULL;
    }
    for (uint32_t i = 0; i < count; i++) {
        parts[i] = info->flow;
        parts[i].share = 1.0 / count;
    }
    communicator->view.transfer = &communicator->transfer;
    return engine_add_pattern(engine, communicator, parts, count, error);
}

struct engine_transfer *engine_add_transfer(struct engine *engine,
                                            const struct engine_transfer_info *info, int64_t now_ns,
                                            struct error *error)
{
    const struct engine_job_info job_info = {.weight = info->weight};
    struct engine_job *job = engine_add_job(engine, &job_info, now_ns);

    if (!job) {
        (void)error_no_memory(error);
        return NULL;
    }

    struct engine_transfer *transfer = &job->transfer;
    struct engine_pattern *pattern = add_stream(engine, job, info, error);

    if (!pattern) {
        engine_remove_job(engine, job, now_ns);
        return NULL;
    }
    transfer->job = job;
    transfer->solo_bytes_per_s = pattern->solo_bytes_per_s;
    transfer->earlier_bytes = isfinite(info->done_bytes) ? fmax(info->done_bytes, 0) : 0;
    transfer->is_ignored = !engine->policy->paces_transfers;
    awaited_note_transfer(transfer, info->job, info->is_write, now_ns);

    struct policy_transfer *view = &pattern->communicator->transfer;

    view->deadline_ns = info->deadline_ns;
    if (isfinite(info->bytes) && info->bytes > transfer->earlier_bytes)
        view->size_s = (info->bytes - transfer->earlier_bytes) / pattern->solo_bytes_per_s;
    if (transfer->is_ignored)
        engine_remove_pattern(engine, pattern, now_ns);
    else
        engine_ready(engine, pattern, info->bytes, now_ns);
    return transfer;
}

double engine_transfer_solo_bytes_per_s(const struct engine_transfer *transfer)
{
    const struct engine_pattern *pattern = transfer->job->communicators->pattern;

    return pattern ? pattern->solo_bytes_per_s : transfer->solo_bytes_per_s;
}

void engine_remove_transfer(struct engine *engine, struct engine_transfer *transfer, int64_t now_ns)
{
    engine_remove_job(engine, transfer->job, now_ns);
}

enum bypass_reason engine_transfer_bypass(const struct engine_transfer *transfer)
{
    return transfer->is_ignored ? BYPASS_POLICY_IGNORES_TRANSFERS : transfer->job->bypass;
}
