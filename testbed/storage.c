#include "testbed/storage.h"

#include "common/base/atomic.h"
#include "sim/scenario/access.h"
#include "testbed/storage_client.h"

#include <stdio.h>

struct role {
    const struct storage_plan *plan;
    size_t index; /* of a job, or of a standalone transfer */
    uint32_t access;
    size_t host; /* among the job's */
};

/* Waits until the job lets the stream begin that transfer. Returns its deadline. */
static int64_t await_go_ahead(const struct training_stream *stream, const struct access *access,
                              struct access_progress *progress, uint64_t number)
{
    for (;;) {
        progress->uses = load_acquire(&stream->uses);
        if (progress->uses > 0)
            progress->used_ns = load_relaxed(&stream->used_ns);
        if (number <= access_allowed(access, progress))
            return access_due_ns(access, progress, number);
        clock_sleep_until(clock_now_ns() + TRAINING_STREAM_NAP_NS);
    }
}

static bool run_stream(void *argument, struct error *error)
{
    /* Static, because the server's thread outlives a failure. */
    static struct storage_client client;
    const struct role *role = argument;
    const struct storage_plan *plan = role->plan;
    const struct scenario_job *job = &plan->scenario->jobs[role->index];
    const struct access *access = &job->accesses[role->access];
    const int64_t start_ns =
        plan->epoch_ns + scenario_start_ns(plan->scenario, role->index, plan->seed);
    struct training_stream *stream =
        training_stream(&plan->jobs[role->index], role->access, role->host);
    struct access_progress progress = access_begin(access, start_ns);
    char name[NAME_BYTES];

    /* The stream has its own job name, or its holds would be counted as the collectives'. */
    snprintf(name, sizeof name, "storage of job %zu", role->index + 1);

    bool ok =
        storage_client_open(&client, plan->network, access, job->hosts[role->host], name, error);

    if (ok)
        clock_sleep_until(start_ns);
    for (uint64_t number = 1; ok; number++) {
        struct storage_transfer move = {.due_ns = await_go_ahead(stream, access, &progress, number),
                                        .give_up_ns = plan->epoch_ns + job->stop_ns};

        ok = storage_client_transfer(&client, &move, error);
        store_relaxed(&stream->ended_ns, clock_now_ns());
        if (ok && move.moved_bytes < access->bytes) {
            store_release(&stream->ended, UINT64_MAX);
            return true;
        }
        store_release(&stream->ended, number);
    }
    return error_wrap(error, "job \"%s\": ", job->name);
}

bool storage_start_streams(struct process_group *group, const struct storage_plan *plan,
                           size_t index, struct error *error)
{
    const struct scenario_job *job = &plan->scenario->jobs[index];

    for (struct role role = {plan, .index = index}; role.access < job->access_count;
         role.access++) {
        for (role.host = 0; role.host < job->host_count; role.host++) {
            if (!process_group_add(group, run_stream, &role, error))
                return false;
        }
    }
    return true;
}

static bool run_standalone_transfer(void *argument, struct error *error)
{
    static struct storage_client client;
    const struct role *role = argument;
    const struct storage_plan *plan = role->plan;
    const struct standalone_transfer *transfer = &plan->scenario->transfers[role->index];
    const struct access *access = &transfer->access;
    const int64_t start_ns = plan->epoch_ns + transfer->start_ns;
    struct transfer_result *result = &plan->results[role->index];
    struct storage_transfer move = {.due_ns =
                                        access->by_ns > 0 ? start_ns + access->by_ns : NEVER_NS,
                                    .give_up_ns = plan->epoch_ns + plan->scenario->duration_ns};

    *result = transfer_result_begin(transfer->name, access->bytes, access->by_ns);
    if (!storage_client_open(&client, plan->network, access, transfer->host, transfer->name, error))
        return error_wrap(error, "transfer \"%s\": ", transfer->name);
    clock_sleep_until(start_ns);
    if (!storage_client_transfer(&client, &move, error))
        return error_wrap(error, "transfer \"%s\": ", transfer->name);
    result->moved_bytes = (double)move.moved_bytes;
    if (move.moved_bytes == access->bytes)
        result->time_s = clock_seconds(clock_now_ns() - start_ns);
    return true;
}

bool storage_start_transfers(struct process_group *group, const struct storage_plan *plan,
                             struct error *error)
{
    for (struct role role = {.plan = plan}; role.index < plan->scenario->transfer_count;
         role.index++) {
        if (!process_group_add(group, run_standalone_transfer, &role, error))
            return false;
    }
    return true;
}
