#include "sim/replay/replay.h"

#include "analysis/recording/labels.h"
#include "common/base/array.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "sim/replay/capacity.h"
#include "sim/replay/stretches.h"
#include "sim/replay/timeline.h"
#include "sim/replay/transfers.h"
#include "sim/scenario/job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A job that runs once through is given this many times its recorded span to do so. */
#define PATIENCE 20

/* A policy may put the last transfer off, so the replay goes on for this long after its recorded
 * end. */
#define TRANSFER_GRACE_NS (60 * SECOND_NS)

#define LONGEST_HISTORY_NS (SECOND_NS * 3600 * 24 * 366)

/* Below this part of its collectives, the user is told that a job's iteration leaves some out. */
#define USUAL_COVERAGE 0.8

/* Likewise where the replay has more or fewer bytes, by this part of the recorded ones. */
#define MATERIAL_BYTES_FRACTION 0.1

/* What all jobs are built with. */
struct replay {
    struct scenario *scenario;
    int64_t origin_ns;
    int64_t first_second; /* in which the first collective ended */
    struct pause_edges edges;
    size_t first_stretch; /* of the recorded job in hand, among the scenario's jobs */
    uint32_t *hosts;      /* room for every node */
    uint32_t *position;   /* by node: 1 + its index in `hosts`, or 0 */
};

/* The building of one job. */
struct builder {
    struct replay *replay;
    struct scenario *scenario;
    const struct history_job *recorded;
    struct scenario_job *job;
    struct cycle cycle;
    struct usual_iteration usual; /* where the cycle repeats */
    struct timeline timeline;
    size_t host_count;
    uint32_t *stream_groups; /* by stream: its group, or 0 until it has one */
    uint32_t *steps;         /* by place: the step that issues it */
    struct map traffic;      /* by pattern: its index among the job's */
};

/* The last, because the first may date from before every host had been heard. */
static const struct history_pattern *pattern_at(const struct builder *builder, size_t place)
{
    return builder->cycle.places[place].samples[builder->cycle.sample_count - 1]->pattern;
}

static void add_host(struct builder *builder, uint32_t node)
{
    struct replay *replay = builder->replay;

    if (replay->position[node] != 0)
        return;
    replay->hosts[builder->host_count++] = node;
    replay->position[node] = (uint32_t)builder->host_count;
}

/* Returns the number of its ranks. */
static uint32_t find_hosts(struct builder *builder)
{
    uint32_t rank_count = 0;

    for (size_t place = 0; place < builder->cycle.place_count; place++) {
        const struct history_pattern *pattern = pattern_at(builder, place);

        for (size_t i = 0; i < pattern->flow_count; i++) {
            add_host(builder, pattern->flows[i].from);
            add_host(builder, pattern->flows[i].to);
        }
        rank_count = pattern->size > rank_count ? pattern->size : rank_count;
    }
    for (size_t i = 0; i < builder->host_count; i++)
        builder->replay->position[builder->replay->hosts[i]] = 0;
    return rank_count;
}

/*
 * A group only orders its collectives here: their flows are the recorded ones, whatever its ranks.
 */
static bool find_group(struct builder *builder, uint32_t stream, uint32_t *group,
                       struct error *error)
{
    char name[32];
    uint32_t rank = 0;
    const struct rank_group ranks = {.name = name, .ranks = &rank, .set_count = 1, .set_size = 1};

    snprintf(name, sizeof name, "stream%" PRIu32, stream);
    if (builder->stream_groups[stream] == 0) {
        if (!job_add_group(builder->scenario, builder->job, &ranks, error))
            return false;
        builder->stream_groups[stream] = (uint32_t)builder->job->group_count - 1;
    }
    *group = builder->stream_groups[stream];
    return true;
}

static bool find_traffic(struct builder *builder, size_t place, uint32_t *index,
                         struct error *error)
{
    const struct history_pattern *pattern = pattern_at(builder, place);
    struct traffic traffic = {
        .kind = pattern->kind, .flows = pattern->flows, .flow_count = pattern->flow_count};

    if (map_get_index(&builder->traffic, &pattern, sizeof pattern, index))
        return true;
    return find_group(builder, pattern->stream, &traffic.group, error) &&
           job_add_traffic(builder->scenario, builder->job, &traffic, index, error) &&
           (map_set_index(&builder->traffic, &pattern, sizeof pattern, *index) ||
            error_no_memory(error));
}

static bool add_compute(struct builder *builder, int64_t compute_ns, struct error *error)
{
    return compute_ns == 0 ||
           job_add_step(builder->scenario, builder->job,
                        &(struct step){.type = STEP_COMPUTE, .compute_ns = compute_ns}, error);
}

static bool add_collective(struct builder *builder, size_t place, struct error *error)
{
    const struct cycle *cycle = &builder->cycle;
    struct step step = {.type = STEP_COLLECTIVE, .is_async = true};
    double bytes = 0;

    for (size_t k = 0; k < cycle->sample_count; k++)
        bytes += (double)cycle->places[place].samples[k]->bytes;
    step.bytes = (uint64_t)(bytes / (double)cycle->sample_count);
    builder->steps[place] = (uint32_t)builder->job->step_count;
    return find_traffic(builder, place, &step.traffic, error) &&
           job_add_step(builder->scenario, builder->job, &step, error);
}

static bool add_interval(struct builder *builder, size_t place, struct error *error)
{
    const struct interval *interval = &builder->timeline.intervals[place];

    if (!add_compute(builder, interval->before_ns, error))
        return false;
    for (size_t i = 0; i < interval->awaited_count; i++) {
        const struct step wait = {.type = STEP_WAIT,
                                  .awaited = builder->steps[interval->awaited[i]]};

        if (!job_add_step(builder->scenario, builder->job, &wait, error))
            return false;
    }
    return add_compute(builder, interval->after_ns, error);
}

/* The end of an iteration waits for everything, so it falls within the first interval. */
static bool add_steps(struct builder *builder, struct error *error)
{
    const struct interval *turnaround = &builder->timeline.intervals[0];
    bool is_added =
        add_compute(builder, turnaround->after_ns, error) && add_collective(builder, 0, error);

    for (size_t place = 1; is_added && place < builder->cycle.place_count; place++)
        is_added = add_interval(builder, place, error) && add_collective(builder, place, error);
    return is_added && add_compute(builder, turnaround->before_ns, error);
}

static int64_t end_of(const struct history_job *recorded)
{
    int64_t end_ns = 0;

    for (size_t i = 0; i < recorded->count; i++)
        end_ns = clock_later(end_ns, recorded->collectives[i].done_ns);
    return end_ns;
}

/* These count from the first collective of the recording, and may be negative until shifted. */
static void set_times(struct builder *builder, int64_t origin_ns)
{
    const struct history_job *recorded = builder->recorded;
    struct scenario_job *job = builder->job;
    const int64_t end_ns = end_of(recorded) - origin_ns;

    job->start_ns =
        recorded->collectives[0].ready_ns - origin_ns - builder->timeline.intervals[0].after_ns;
    job->stop_ns = end_ns;
    job->jitter = builder->timeline.jitter;
    job->weight = recorded->weight;
    if (!builder->cycle.repeats) {
        job->iterations = 1;
        job->stop_ns += (PATIENCE - 1) * (end_ns - job->start_ns) + SECOND_NS;
    }
}

static void note_folding(const struct builder *builder)
{
    const struct history_job *recorded = builder->recorded;
    const struct usual_iteration *usual = &builder->usual;
    struct notes *notes = &builder->scenario->notes;

    if (!builder->cycle.repeats) {
        notes_add(notes, "job %s shows no iteration that repeats, so all of it runs as one",
                  builder->job->name);
        return;
    }

    const size_t used = usual->count * builder->cycle.sample_count;
    const double bytes = history_bytes(recorded->collectives, recorded->count);
    const double iterations =
        (double)recorded->count / (double)usual->count *
        usual_iteration_time_ratio(usual, recorded->collectives, recorded->count - 1);
    const double excess_bytes = iterations * usual->bytes - bytes;

    /* A recording begins and ends anywhere in an iteration, which may make up for one's bytes. */
    if (fabs(excess_bytes) > fmax(MATERIAL_BYTES_FRACTION * bytes, usual->bytes))
        notes_add(notes,
                  "job %s repeats the iteration that holds %zu of its %zu collectives, and so "
                  "sends about %s %s than the %s recorded",
                  builder->job->name, used, recorded->count, units_bytes(fabs(excess_bytes)).text,
                  excess_bytes > 0 ? "more" : "less", units_bytes(bytes).text);
    else if ((double)(used + 2 * usual->count) < USUAL_COVERAGE * (double)recorded->count)
        notes_add(notes, "job %s repeats the iteration that holds %zu of its %zu collectives",
                  builder->job->name, used, recorded->count);
}

static bool add_job(struct builder *builder, struct error *error)
{
    char name[NAME_BYTES];

    name_copy(name, builder->recorded->name);
    /* Labels differ, but those of stretches are cut short where they are long. */
    if (map_get(&builder->scenario->job_names, name, strlen(name)))
        snprintf(name, sizeof name, "%.101s#part%zu", builder->recorded->name,
                 builder->scenario->job_count + 1);
    name_make_printable(name);
    builder->job = scenario_add_job(builder->scenario, name, error);
    if (builder->job)
        builder->job->continues_previous =
            builder->scenario->job_count > builder->replay->first_stretch + 1;
    return builder->job != NULL;
}

static bool build(struct builder *builder, struct error *error)
{
    const uint32_t rank_count = find_hosts(builder);

    if (builder->host_count == 0) {
        notes_add(&builder->scenario->notes,
                  "job %s is left out: none of its traffic was placed on the fabric",
                  builder->recorded->name);
        return true;
    }

    const size_t gpus = (rank_count + builder->host_count - 1) / builder->host_count;

    if (!add_job(builder, error) ||
        !job_place(builder->scenario, builder->job, builder->replay->hosts, builder->host_count,
                   gpus < JOB_MAX_GPUS_PER_HOST ? (uint32_t)gpus : JOB_MAX_GPUS_PER_HOST, error))
        return false;
    set_times(builder, builder->replay->origin_ns);
    note_folding(builder);
    return add_steps(builder, error);
}

static bool fit(struct builder *builder, struct error *error)
{
    if (!builder->stream_groups || !builder->steps ||
        !cycle_find(&builder->cycle, builder->recorded))
        return error_no_memory(error);
    if (builder->cycle.place_count > SCENARIO_MAX_STEPS - builder->scenario->total_steps)
        return error_set(
            error, "too many steps; the limit over all jobs is %d, so give fewer files at a time",
            SCENARIO_MAX_STEPS);
    return (timeline_fit(&builder->timeline, &builder->cycle) &&
            (!builder->cycle.repeats ||
             usual_iteration_measure(&builder->usual, &builder->cycle))) ||
           error_no_memory(error);
}

static bool replay_stretch(struct replay *replay, const struct history_job *recorded,
                           struct error *error)
{
    struct builder builder = {
        .replay = replay,
        .scenario = replay->scenario,
        .recorded = recorded,
        .stream_groups = calloc(map_count(&recorded->streams), sizeof *builder.stream_groups),
        .steps = calloc(recorded->count, sizeof *builder.steps),
    };
    const bool is_built = fit(&builder, error) && build(&builder, error);

    map_clear(&builder.traffic);
    timeline_clear(&builder.timeline);
    cycle_clear(&builder.cycle);
    free(builder.steps);
    free(builder.stream_groups);
    return is_built || error_wrap(error, "job %s: ", recorded->name);
}

static uint32_t second_of(const struct replay *replay, int64_t time_ns)
{
    return (uint32_t)clock_later(time_ns / SECOND_NS - replay->first_second, 0);
}

/* Each stretch is a job of the scenario. */
static bool replay_job(struct replay *replay, const struct history_job *recorded,
                       struct error *error)
{
    bool *starts = stretches_find(recorded, &replay->edges);
    struct label_stretch label = {0};
    bool ok = true;

    if (!starts)
        return error_no_memory(error);
    replay->first_stretch = replay->scenario->job_count;
    for (size_t first = 0; ok && first < recorded->count;) {
        struct history_job stretch = stretches_get(recorded, starts, first);
        const uint32_t from_s = second_of(replay, stretch.collectives[0].ready_ns);
        const uint32_t to_s = second_of(replay, end_of(&stretch)) + 1;

        if (first > 0) {
            /* Several may lie within one second, and each needs a name of its own. */
            label.to_s = from_s == label.from_s && to_s <= label.to_s ? label.to_s + 1 : to_s;
            label.from_s = from_s;
            labels_name_stretch(stretch.name, recorded->name, label);
        }
        ok = replay_stretch(replay, &stretch, error);
        first += stretch.count;
    }
    free(starts);
    return ok;
}

static bool replay_jobs(struct scenario *scenario, const struct history *history,
                        struct error *error)
{
    struct replay replay = {
        .scenario = scenario,
        .origin_ns = history->first_ns,
        .first_second = history->first_done_ns / SECOND_NS,
        .hosts = array_create(scenario->fabric.node_count, sizeof *replay.hosts),
        .position = array_create(scenario->fabric.node_count, sizeof *replay.position),
    };
    bool ok = (replay.hosts && replay.position && stretches_find_edges(&replay.edges, history)) ||
              error_no_memory(error);

    for (size_t i = 0; ok && i < history->job_count; i++)
        ok = replay_job(&replay, &history->jobs[i], error);
    free(replay.edges.times_ns);
    free(replay.position);
    free(replay.hosts);
    return ok && (scenario->job_count > 0 ||
                  error_set(error, "none of its jobs sent anything between hosts of the fabric"));
}

/* Moves the first start to 0, and the end to the last stop or the last transfer's end. */
static bool shift_times(struct scenario *scenario, const struct history *history,
                        struct error *error)
{
    int64_t first_ns = NEVER_NS;

    for (size_t i = 0; i < scenario->job_count; i++)
        first_ns = clock_earlier(first_ns, scenario->jobs[i].start_ns);
    for (size_t i = 0; i < scenario->transfer_count; i++)
        first_ns = clock_earlier(first_ns, scenario->transfers[i].start_ns);
    for (size_t i = 0; i < scenario->transfer_count; i++) {
        scenario->transfers[i].start_ns -= first_ns;
        scenario->duration_ns = history->last_ns - history->first_ns - first_ns + TRANSFER_GRACE_NS;
    }
    for (size_t i = 0; i < scenario->job_count; i++) {
        struct scenario_job *job = &scenario->jobs[i];

        job->start_ns -= first_ns;
        job->stop_ns -= first_ns;
        scenario->duration_ns = clock_later(scenario->duration_ns, job->stop_ns);
        if (!job_check(scenario, job, error))
            return false;
    }
    return true;
}

bool replay_build(struct scenario *scenario, struct history *history, struct error *error)
{
    if (history->collective_count == 0)
        return error_set(error, "it holds no collectives; small ones are not recorded");
    if (history->last_ns - history->first_ns > LONGEST_HISTORY_NS)
        return error_set(error, "it spans more than a year; replay its files one by one");
    if (!capacity_fill_in(history, &scenario->notes, error))
        return false;
    scenario->fabric = history->fabric;
    /* A recording lists each connection that there was, so the simulator must add none. */
    scenario->fabric.connections = 1;
    history->fabric = (struct fabric){0};
    scenario->control_delay_ns = SCENARIO_CONTROL_DELAY_NS;
    return replay_jobs(scenario, history, error) && transfers_replay(scenario, history, error) &&
           shift_times(scenario, history, error);
}
