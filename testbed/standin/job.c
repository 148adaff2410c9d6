#include "testbed/standin/job.h"

#include "common/base/random.h"
#include "testbed/standin/communicator.h"
#include "testbed/training/rank.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define DEFAULT_CHANNELS 2

/* NCCL's 512 KiB and more, scaled down with the links. */
#define DEFAULT_CHUNK_BYTES (32 * 1024)

struct standin_job {
    const struct training *training;
    const struct scenario_job *script;
    struct rank_options options;
    struct connections connections;
    uint64_t id; /* from which its communicators get theirs */
};

struct rank {
    const struct standin_job *job;
    uint32_t number;
    struct plugins plugins;
    struct communicator **communicators; /* for each group; NULL where it has no peer in it */
    struct queued_collective *queued;    /* for each step */
};

struct standin_job *standin_create(const struct training *training,
                                   const struct rank_options *options)
{
    struct standin_job *job = malloc(sizeof *job);

    if (!job)
        return NULL;
    *job = (struct standin_job){training, training_script(training), .options = *options};
    /* As under NCCL, a job that is started again has new communicators. */
    job->id = shared_state_of(training)->is_rehearsal ? random_seed() : training->index;
    if (options->channels == 0)
        job->options.channels = DEFAULT_CHANNELS;
    if (options->chunk_bytes == 0)
        job->options.chunk_bytes = DEFAULT_CHUNK_BYTES;
    if (connections_plan(&job->connections, job->script, &job->options))
        return job;
    standin_destroy(job);
    return NULL;
}

void standin_destroy(struct standin_job *job)
{
    if (job)
        connections_clear(&job->connections);
    free(job);
}

static bool is_used(const struct standin_job *job, uint32_t group)
{
    for (size_t i = 0; i < job->connections.count; i++) {
        if (job->connections.items[i].group == group)
            return true;
    }
    return false;
}

static int count_hosts(const struct scenario_job *script, uint32_t group, uint32_t set)
{
    int hosts = 0;

    for (uint32_t rank = 0; rank < script->groups[group].set_size; rank++) {
        uint32_t first = 0;

        while (connections_host(script, group, set, first) !=
               connections_host(script, group, set, rank))
            first++;
        hosts += first == rank;
    }
    return hosts;
}

static bool join_group(struct rank *rank, uint32_t group, struct error *error)
{
    const struct standin_job *job = rank->job;
    const struct rank_group *members = &job->script->groups[group];
    const uint32_t member_count = members->set_count * members->set_size;
    uint32_t place = 0;

    while (place < member_count && members->ranks[place] != rank->number)
        place++;
    if (place == member_count || !is_used(job, group))
        return true;

    const uint32_t set = place / members->set_size;
    const struct communicator_plan plan = {
        .training = job->training,
        .plugins = &rank->plugins,
        .connections = &job->connections,
        .group = group,
        .set = set,
        .channels = job->options.channels,
        .identity = {.communicator = random_mix(random_mix(job->id, group), set),
                     .hosts = count_hosts(job->script, group, set),
                     .ranks = (int)members->set_size,
                     .rank = (int)(place % members->set_size)},
    };

    rank->communicators[group] = communicator_join(&plan, error);
    return rank->communicators[group] != NULL;
}

static const struct traffic *traffic_of(const struct rank *rank, size_t step)
{
    return &rank->job->script->traffic[rank->job->script->steps[step].traffic];
}

static struct communicator *communicator_of(const struct rank *rank, size_t step)
{
    return rank->communicators[traffic_of(rank, step)->group];
}

static bool takes_part(const void *rank, size_t step)
{
    return communicator_of(rank, step) != NULL;
}

static bool enqueue_step(void *state, size_t step, struct collective_call call, struct error *error)
{
    struct rank *rank = state;

    return communicator_enqueue(communicator_of(rank, step), &rank->queued[step], call.kind,
                                call.bytes, error);
}

static bool await_step(void *state, size_t step, int64_t *done_ns, struct error *error)
{
    struct rank *rank = state;

    if (!communicator_wait(communicator_of(rank, step), &rank->queued[step], error))
        return false;
    *done_ns = rank->queued[step].done_ns;
    return true;
}

static bool live(struct rank *rank, struct error *error)
{
    const struct scenario_job *script = rank->job->script;
    const struct collectives collectives = {rank, takes_part, enqueue_step, await_step, NULL};

    if (!rank->communicators || !rank->queued || setenv("TACTUS_JOB", script->name, 1) != 0)
        return error_no_memory(error);
    if (!plugins_load(&rank->plugins, &rank->job->options, error))
        return false;
    for (uint32_t group = 0; group < script->group_count; group++) {
        if (!join_group(rank, group, error))
            return false;
    }
    if (!rank_train(rank->job->training, rank->number, &collectives, error))
        return false;
    for (uint32_t group = 0; group < script->group_count; group++) {
        if (rank->communicators[group])
            communicator_leave(rank->communicators[group]);
    }
    return true;
}

bool standin_run_rank(const struct standin_job *job, uint32_t number, struct error *error)
{
    /* Static, because a proxy that outlives a failure still uses it. */
    static struct rank rank;

    rank = (struct rank){
        .job = job,
        .number = number,
        .communicators = calloc(job->script->group_count, sizeof *rank.communicators),
        .queued = calloc(job->script->step_count, sizeof *rank.queued),
    };
    /* The default slack of 50 us would lengthen every nap by half. */
    prctl(PR_SET_TIMERSLACK, 1);
    return live(&rank, error) ||
           error_wrap(error, "job \"%s\", rank %" PRIu32 ": ", job->script->name, number);
}
