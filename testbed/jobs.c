#include "testbed/jobs.h"

#include "sim/scenario/job.h"
#include "testbed/daemons.h"
#include "testbed/nccl_job.h"
#include "testbed/standin/job.h"

/* Far longer than any hold, and than NCCL's start on a busy machine. */
#define STUCK_NS (60 * SECOND_NS)

#define ACTIVITY_INTERVAL_NS SECOND_NS

/* More than NCCL's keep-alives and their acknowledgements send during STUCK_NS. */
#define MIN_ACTIVE_BYTES 256000

struct standin_rank {
    const struct jobs *jobs;
    const struct scenario_job *script;
    const struct standin_job *job;
    uint32_t number;
};

static bool run_standin_rank(void *argument, struct error *error)
{
    const struct standin_rank *rank = argument;
    const struct network *network = rank->jobs->network;
    const uint32_t host = rank->script->hosts[rank->number / rank->script->gpus_per_host];

    return daemons_place_rank(network, layout_find_node(network->layout, host), error) &&
           standin_run_rank(rank->job, rank->number, error);
}

static bool start_standins(const struct jobs *jobs, const struct training *training,
                           struct process_group *group, struct error *error)
{
    struct standin_job *job = standin_create(training, &jobs->options);
    struct standin_rank rank = {jobs, training_script(training), job, 0};
    bool is_sound = job || error_no_memory(error);

    for (; is_sound && rank.number < job_rank_count(rank.script); rank.number++)
        is_sound = process_group_add(group, run_standin_rank, &rank, error);
    standin_destroy(job);
    return is_sound;
}

static bool run_launcher(void *job, struct error *error)
{
    return nccl_job_run(job, error);
}

bool jobs_start_one(struct jobs *jobs, size_t index, struct process_group *group,
                    struct error *error)
{
    struct training *training = &jobs->trainings[index];
    struct nccl_job job = {jobs->program, &jobs->options, jobs->network, training};

    *training = (struct training){jobs->scenario, index, .seed = jobs->seed};
    jobs->activity[index].moved_ns = clock_now_ns();
    if (!training_create(training, job_rank_count(training_script(training)), jobs->log))
        return error_no_memory(error);
    shared_state_of(training)->is_rehearsal = jobs->is_rehearsal;
    return jobs->options.kind == RANKS_NCCL ? process_group_add(group, run_launcher, &job, error)
                                            : start_standins(jobs, training, group, error);
}

bool jobs_start(struct jobs *jobs, struct error *error)
{
    for (size_t i = 0; i < jobs->scenario->job_count; i++) {
        if (!jobs_start_one(jobs, i, &jobs->ranks, error))
            return false;
    }
    return true;
}

static void add_sent(const struct link_counters *counters, void *sum)
{
    *(uint64_t *)sum += counters->sent_bytes;
}

/* A rank cannot see how far a collective has come, but the links can. */
static bool check_activity(struct jobs *jobs, size_t index, struct error *error)
{
    const struct scenario_job *script = &jobs->scenario->jobs[index];
    struct job_activity *activity = &jobs->activity[index];
    uint64_t sent_bytes = 0;

    activity->counted_ns = clock_now_ns();
    for (size_t i = 0; i < script->host_count; i++) {
        const uint32_t node = layout_find_node(jobs->network->layout, script->hosts[i]);

        if (!network_read_counters(jobs->network, node, add_sent, &sent_bytes, error))
            return false;
    }
    if (sent_bytes >= activity->sent_bytes + MIN_ACTIVE_BYTES) {
        activity->sent_bytes = sent_bytes;
        activity->moved_ns = activity->counted_ns;
    }
    return true;
}

bool jobs_count_behind(struct jobs *jobs, bool (*has_arrived)(const struct training *),
                       const char *where, size_t *count, struct error *error)
{
    const int64_t now_ns = clock_now_ns();

    *count = 0;
    for (size_t i = 0; i < jobs->scenario->job_count; i++) {
        const struct job_activity *activity = &jobs->activity[i];
        const int64_t active_ns = training_active_until_ns(&jobs->trainings[i]);

        if (has_arrived(&jobs->trainings[i]))
            continue;
        if (now_ns > clock_later(active_ns, activity->counted_ns) + ACTIVITY_INTERVAL_NS &&
            !check_activity(jobs, i, error))
            return false;
        if (now_ns > clock_later(active_ns, activity->moved_ns) + STUCK_NS)
            return error_set(error, "job \"%s\" is stuck %s", jobs->scenario->jobs[i].name, where);
        ++*count;
    }
    return true;
}
