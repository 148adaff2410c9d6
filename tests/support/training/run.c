/* Runs a job's ranks through their steps, and lets faults befall them. */
#include "tests/support/training/chunks.h"
#include "tests/support/training/pages.h"
#include "tests/support/training/program.h"

#include <math.h>

#define LATENCY_NS (30 * MICROSECOND_NS)
#define NETWORK_JITTER 0.05
#define NVLINK_SPEEDUP 10

/* The CPU takes this part of a kernel's time to launch it. */
#define LAUNCHING_SHARE 0.05

static void enqueue(struct model_rank *rank)
{
    if (!rank->is_queued)
        rank->job->queue[rank->job->queue_count++] = rank;
    rank->is_queued = true;
}

static void start_step(struct model_rank *rank)
{
    model_program_step(rank);
    rank->launched_count = 0;
    rank->ended_count = 0;
}

/* When the computing before a collective ends; NEVER_NS while it waits for an earlier one. */
static int64_t computed_ns(const struct model_rank *rank, size_t index)
{
    const struct model_operation *operation = &rank->operations[index];
    int64_t start_ns = index > 0 ? operation[-1].computed_ns : rank->step_ns;

    if (operation->needs > 0 && index >= operation->needs) {
        if (index - operation->needs >= rank->ended_count)
            return NEVER_NS;
        start_ns = clock_later(start_ns, (operation - operation->needs)->ended_ns);
    }
    if (!rank->job->spec.runs_ahead)
        return start_ns + operation->cpu_ns + operation->gpu_ns;
    return clock_later(start_ns,
                       operation->launched_ns - model_scale(operation->gpu_ns, LAUNCHING_SHARE)) +
           operation->gpu_ns;
}

static int64_t next_launch_ns(const struct model_rank *rank)
{
    const size_t index = rank->launched_count;

    if (index == rank->operation_count || rank->fault == MODEL_HANGS)
        return NEVER_NS;
    if (!rank->job->spec.runs_ahead)
        return clock_later(computed_ns(rank, index), rank->resumed_ns);

    const struct model_operation *operation = &rank->operations[index];

    return clock_later((index > 0 ? operation[-1].launched_ns : rank->step_ns) + operation->cpu_ns +
                           model_scale(operation->gpu_ns, LAUNCHING_SHARE),
                       rank->resumed_ns);
}

static void launch(struct model_rank *rank, int64_t time_ns)
{
    struct model_operation *operation = &rank->operations[rank->launched_count++];
    struct model_seat *seat = &rank->seats[operation->role];

    operation->launched_ns = time_ns;
    operation->computed_ns = rank->job->spec.runs_ahead ? 0 : time_ns;
    if (rank->fault == MODEL_MISMATCHES && seat->group->is_ring) {
        operation->bytes *= 2;
        rank->fault = MODEL_SOUND;
    }
    model_page_launch(seat, operation);
}

/* An operator's limit is the only order that the model obeys. */
static int64_t limited_ns(const struct model_group *group)
{
    int64_t longest_ns = 0;

    for (uint32_t i = 0; i < group->size; i++) {
        const struct model_seat *seat = group->seats[i];
        const uint64_t bps = gate_rate_bps(&seat->rank->page->limit, 1,
                                           model_host_time_ns(seat->rank, seat->rank->job->now_ns));

        if (bps != GATE_FREE && seat->out.count > 0)
            longest_ns = clock_later(longest_ns,
                                     (int64_t)((double)seat->running->bytes * 8e9 / (double)bps));
    }
    return longest_ns;
}

static void time_collective(struct model_job *job, struct model_group *group)
{
    const double slowness = job->has_had_faults ? model_chunks_slowness(group) : 1;
    const double speed = group->connection_count > 0 ? 1 : NVLINK_SPEEDUP;
    const int64_t length_ns =
        LATENCY_NS + (int64_t)((double)group->seats[0]->running->bytes * 8e9 / MODEL_NIC_BPS /
                               speed * (isfinite(slowness) ? slowness : 1) *
                               model_between(&job->random, 1, 1 + 2 * NETWORK_JITTER));

    group->held_ns = job->spec.publishes_events ? clock_later(limited_ns(group) - length_ns, 0) : 0;
    group->end_ns = group->start_ns + length_ns + group->held_ns;
    for (uint32_t i = 0; i < group->size; i++)
        group->seats[i]->rank->wake_ns =
            clock_earlier(group->seats[i]->rank->wake_ns, group->end_ns);
}

static void begin(struct model_seat *seat, const struct model_operation *operation, int64_t time_ns)
{
    struct model_group *group = seat->group;

    seat->running = operation;
    seat->begun_count++;
    model_page_begin(seat, time_ns);
    group->start_ns = clock_later(group->start_ns, time_ns);
    if (++group->begun_count == group->size)
        time_collective(seat->rank->job, group);
}

static bool can_end(const struct model_group *group)
{
    for (uint32_t i = 0; i < group->size; i++) {
        const struct model_seat *seat = group->seats[i];

        if (!model_is_awake(seat->rank) || seat->running->bytes != group->seats[0]->running->bytes)
            return false;
    }
    return isfinite(model_chunks_slowness(group));
}

static void end(struct model_job *job, struct model_group *group)
{
    if (job->has_had_faults && !can_end(group)) {
        group->end_ns = NEVER_NS;
        return;
    }
    model_chunks_finish(group);
    for (uint32_t i = 0; i < group->size; i++) {
        struct model_seat *seat = group->seats[i];

        model_page_end(seat, group->end_ns);
        seat->running = NULL;
        seat->rank->operations[seat->rank->ended_count++].ended_ns = group->end_ns;
        enqueue(seat->rank);
    }
    group->begun_count = 0;
    group->end_ns = NEVER_NS;
}

static void end_step(struct model_rank *rank)
{
    const struct model_job *job = rank->job;

    rank->step_ns = rank->operations[rank->operation_count - 1].ended_ns;
    if (!job->steps[rank->step++ % COUNT_OF(job->steps)].is_last) {
        start_step(rank);
        return;
    }
    rank->life = LIFE_EXITING;
    rank->step_ns += model_program_exit_ns(rank);
}

/* Whether it is time. If not, the rank wakes when it is. */
static bool is_due(struct model_rank *rank, int64_t time_ns)
{
    if (time_ns > rank->job->now_ns)
        rank->wake_ns = clock_earlier(rank->wake_ns, time_ns);
    return time_ns <= rank->job->now_ns;
}

static void run_collective(struct model_rank *rank)
{
    const size_t index = rank->ended_count;
    struct model_operation *operation = &rank->operations[index];
    struct model_seat *seat = &rank->seats[operation->role];

    if (!seat->running && index < rank->launched_count && rank->fault != MODEL_GPU_STUCK) {
        if (operation->computed_ns == 0)
            operation->computed_ns = computed_ns(rank, index);

        const int64_t time_ns = clock_later(clock_later(operation->computed_ns, rank->resumed_ns),
                                            index > 0 ? operation[-1].ended_ns : 0);

        if (is_due(rank, time_ns))
            begin(seat, operation, time_ns);
    }
    if (seat->running && is_due(rank, seat->group->end_ns))
        end(rank->job, seat->group);
}

static void end_life(struct model_rank *rank)
{
    rank->life = LIFE_ENDED;
    rank->job->ended_count++;
}

static void run_rank(struct model_rank *rank)
{
    int64_t time_ns;

    rank->wake_ns = NEVER_NS;
    if (rank->life == LIFE_UNBORN && is_due(rank, rank->step_ns)) {
        rank->life = LIFE_RUNNING;
        model_page_open(rank);
        start_step(rank);
    }
    if (model_is_awake(rank) && rank->ended_count == rank->operation_count)
        end_step(rank);
    if (rank->life == LIFE_EXITING && is_due(rank, rank->step_ns)) {
        /* Many programs never destroy their communicators. */
        if (rank->job->spec.seed % 2 == 0)
            model_page_close(rank);
        end_life(rank);
    }
    if (!model_is_awake(rank))
        return;
    while (is_due(rank, time_ns = next_launch_ns(rank)))
        launch(rank, time_ns);
    run_collective(rank);
}

void model_job_advance(struct model_job *job, int64_t now_ns)
{
    job->now_ns = now_ns;
    for (struct model_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (rank->wake_ns <= now_ns)
            enqueue(rank);
    }
    while (job->queue_count > 0) {
        struct model_rank *rank = job->queue[--job->queue_count];

        rank->is_queued = false;
        run_rank(rank);
    }
}

/* What has moved stays moved. A collective that could not end tries again. */
static void prepare_fault(struct model_job *job)
{
    job->has_had_faults = true;
    for (uint32_t host = 0; host < job->spec.hosts; host++)
        model_job_write_chunks(job, host);
    for (struct model_group *group = job->groups; group < job->groups + job->group_count; group++) {
        if (group->begun_count == group->size && group->end_ns == NEVER_NS)
            group->end_ns = job->now_ns + 1;
    }
    for (uint32_t i = 0; i < job->rank_count; i++)
        job->ranks[i].wake_ns = 0;
}

void model_job_set_fault(struct model_job *job, uint32_t rank, enum model_fault fault)
{
    prepare_fault(job);
    job->ranks[rank].fault = fault;
    job->ranks[rank].resumed_ns = job->now_ns;
    if (fault == MODEL_KILLED)
        end_life(&job->ranks[rank]);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument. */
#define FOR_EACH_CONNECTION(each, job)                                                          \
    for (struct model_group *group = (job)->groups; group < (job)->groups + (job)->group_count; \
         group++)                                                                               \
        for (struct model_connection *each = group->connections;                                \
             (each) < group->connections + group->connection_count; (each)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool uses_nic(const struct model_seat *seat, uint32_t host, uint32_t nic)
{
    return seat->rank->host == host && model_nic(seat->rank) == nic;
}

void model_job_slow_nic(struct model_job *job, uint32_t host, uint32_t nic, double factor)
{
    prepare_fault(job);
    FOR_EACH_CONNECTION(connection, job)
    {
        if (uses_nic(connection->from, host, nic) || uses_nic(connection->to, host, nic))
            connection->slowness = factor;
    }
}

void model_job_slow_path(struct model_job *job, uint32_t from, uint32_t to, double factor)
{
    prepare_fault(job);
    FOR_EACH_CONNECTION(connection, job)
    {
        if (connection->from->rank->host == from && connection->to->rank->host == to)
            connection->slowness = factor;
    }
}
