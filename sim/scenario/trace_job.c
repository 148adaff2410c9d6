#include "sim/scenario/trace_job.h"

#include "common/base/compare.h"
#include "common/base/units.h"
#include "sim/scenario/job.h"
#include "sim/scenario/trace_load.h"
#include "sim/scenario/trace_traffic.h"

#include <math.h>
#include <stdlib.h>

/* For a trace that has no times, where the user gives none. */
#define ASSUMED_ITERATION_NS SECOND_NS

/* A collective is issued, or compute stops for it. */
struct timestamp {
    int64_t time_ns;
    int64_t until_ns; /* when compute goes on */
    size_t batch;     /* the first of the collectives that run side by side */
    size_t collective;
    bool is_wait;
};

struct builder {
    struct scenario *scenario;
    struct scenario_job *job;
    const struct trace *trace;
    struct trace_traffic traffic;
    struct load_meter meter;
    struct timestamp *timestamps;
    size_t timestamp_count;
    uint32_t *issuing_steps; /* by collective */
    int64_t iteration_ns;
};

/* Collectives that run side by side. */
struct batch {
    size_t first;
    size_t end;
    double bits; /* through the busiest host */
};

static struct batch batch_at(struct load_meter *meter, size_t first)
{
    const struct trace *trace = meter->layout.trace;
    size_t end = first + 1;

    while (end < trace->collective_count && trace->collectives[end].joins_previous)
        end++;
    return (struct batch){first, end,
                          8 * load_meter_bytes(meter, &trace->collectives[first], end - first)};
}

double trace_shown_bps(const struct trace *trace, uint32_t ranks, uint32_t gpus_per_host)
{
    struct load_meter meter;
    struct batch batch = {0};
    double best_bps = 0;

    load_meter_start(&meter, trace, trace->rank_count ? trace->rank_count : ranks, gpus_per_host);
    for (size_t i = 0; i < trace->collective_count; i++) {
        const struct trace_collective *collective = &trace->collectives[i];

        batch = i < batch.end ? batch : batch_at(&meter, i);
        if (collective->times.shortest_ns == 0)
            continue;

        /* Stages do not all send at once, so a send is not known to have shared its link. */
        const double bits = collective->kind == COLLECTIVE_SENDRECV
                                ? 8 * load_meter_bytes(&meter, collective, 1)
                                : batch.bits;

        best_bps = fmax(best_bps, bits / clock_seconds(collective->times.shortest_ns));
    }
    load_meter_clear(&meter);
    return best_bps;
}

static void add_timestamps(struct builder *builder, const struct batch *batch,
                           const struct trace_times *times)
{
    for (size_t i = batch->first; i < batch->end; i++) {
        builder->timestamps[builder->timestamp_count++] =
            (struct timestamp){times->start_ns, times->start_ns, batch->first, i, false};
        if (times->awaited_ns != NEVER_NS)
            builder->timestamps[builder->timestamp_count++] =
                (struct timestamp){clock_later(times->awaited_ns, times->start_ns), times->end_ns,
                                   batch->first, i, true};
    }
}

static void list_timed_timestamps(struct builder *builder)
{
    const struct trace *trace = builder->trace;
    const uint32_t gpus = builder->job->gpus_per_host;
    /* A trace that is scaled up to several hosts still needs its transfers taken out. */
    const uint32_t traced_gpus =
        builder->job->host_count > 1 && gpus >= trace->rank_count ? 1 : gpus;
    const uint32_t ranks = trace->rank_count ? trace->rank_count : job_rank_count(builder->job);
    const double shown_bps = trace_shown_bps(trace, ranks, traced_gpus);

    load_meter_start(&builder->meter, trace, ranks, traced_gpus);
    for (struct batch batch = {0}; batch.end < trace->collective_count;) {
        batch = batch_at(&builder->meter, batch.end);

        struct trace_times times = trace->collectives[batch.first].times;
        const double seconds =
            shown_bps > 0 && times.end_ns > times.start_ns ? batch.bits / shown_bps : 0;
        const int64_t transfer_ns = llround(fmin(seconds * SECOND_NS, TRACE_LONGEST_NS));

        /* Where other ranks move more than the lead, what it did next was to wait for them. */
        times.end_ns = clock_later(times.end_ns, times.start_ns + transfer_ns);
        times.start_ns = times.end_ns - transfer_ns;
        add_timestamps(builder, &batch, &times);
    }
    builder->iteration_ns = trace->lead->iteration_ns;
    if (shown_bps > 0)
        notes_add(&builder->scenario->notes,
                  "%s shows at best %s for a host; what a collective took beyond that counts as "
                  "compute",
                  trace->path, units_rate(shown_bps).text);
}

/* The time from a batch to the next that its sending does not explain, or 1 where none is known. */
static double weight_after(const struct trace *trace, const struct batch *batch, double host_bps)
{
    const struct trace_collective *collectives = trace->collectives;

    if (trace->lead->timing != TIMING_CALLS)
        return 1;

    const int64_t next_ns = batch->end < trace->collective_count
                                ? collectives[batch->end].times.start_ns
                                : trace->lead->iteration_ns + collectives[0].times.start_ns;

    return fmax(clock_seconds(next_ns - collectives[batch->first].times.start_ns) -
                    batch->bits / host_bps,
                0);
}

static void say_how_timed(struct builder *builder, int64_t given_ns, int64_t wanted_ns,
                          double sending_s)
{
    const struct trace *trace = builder->trace;
    const bool has_times = trace->lead->timing > TIMING_NONE;

    if (sending_s >= clock_seconds(wanted_ns)) {
        notes_add(
            &builder->scenario->notes,
            "%s: its sending alone takes %s, more than an iteration of %s: assumed no compute "
            "(give a longer --iteration, or faster links)",
            trace->path, units_time(sending_s).text, units_time(clock_seconds(wanted_ns)).text);
        return;
    }
    notes_add(
        &builder->scenario->notes,
        "%s%s: %s iterations of %s%s, of which sending takes %s, with compute spread %s between "
        "blocking collectives",
        trace->path, has_times ? "" : " has no times",
        given_ns > 0 ? "taking"
        : has_times  ? "its times give"
                     : "assumed",
        units_time(clock_seconds(wanted_ns)).text,
        given_ns > 0 || has_times ? "" : " (set it with --iteration)", units_time(sending_s).text,
        trace->lead->timing == TIMING_CALLS ? "by those times" : "evenly");
}

/* Each collective blocks. What they leave of the iteration, alone, is shared out between them. */
static void list_blocking_timestamps(struct builder *builder, int64_t given_ns)
{
    const struct trace *trace = builder->trace;
    const struct scenario_job *job = builder->job;
    const struct fabric *fabric = &builder->scenario->fabric;
    const struct fabric_node *host = &fabric->nodes[job->hosts[0]];
    const int64_t own_ns =
        trace->lead->timing > TIMING_NONE ? trace->lead->iteration_ns : ASSUMED_ITERATION_NS;
    const int64_t wanted_ns = given_ns > 0 ? given_ns : own_ns;
    struct batch batch = {0};
    double host_bps = 0;
    double bits = 0;
    double weights = 0;
    double weight = 0;

    for (size_t i = 0; i < host->link_count; i++)
        host_bps += fabric->links[host->links[i]].capacity_bps;
    host_bps = host_bps > 0 ? host_bps : INFINITY;
    load_meter_start(&builder->meter, trace, job_rank_count(job), job->gpus_per_host);
    while (batch.end < trace->collective_count) {
        batch = batch_at(&builder->meter, batch.end);
        bits += batch.bits;
        weight = weight_after(trace, &batch, host_bps);
        weights += weight;
    }

    const double compute_ns = fmax((double)wanted_ns - bits / host_bps * (double)SECOND_NS, 0);

    /* The compute after the last batch comes first, as a step's does. */
    for (batch.end = 0; batch.end < trace->collective_count;) {
        batch = batch_at(&builder->meter, batch.end);
        builder->iteration_ns += weights > 0 ? llround(compute_ns * weight / weights) : 0;
        add_timestamps(builder, &batch, &(struct trace_times){.start_ns = builder->iteration_ns});
        weight = weight_after(trace, &batch, host_bps);
    }
    if (weights == 0)
        builder->iteration_ns = llround(compute_ns);
    say_how_timed(builder, given_ns, wanted_ns, bits / host_bps);
}

static int compare_timestamps(const void *a, const void *b)
{
    const struct timestamp *left = a;
    const struct timestamp *right = b;

    if (left->time_ns != right->time_ns)
        return compare_signed(left->time_ns, right->time_ns);
    if (left->batch != right->batch)
        return compare_unsigned(left->batch, right->batch);
    if (left->is_wait != right->is_wait)
        return left->is_wait - right->is_wait;
    /* The last of a batch is awaited first, so that it can be a blocking step. */
    return (left->is_wait ? -1 : 1) * compare_unsigned(left->collective, right->collective);
}

/* In whole microseconds, which is all that a trace knows, and lets equal layers fold. */
static bool add_compute(struct builder *builder, int64_t ns, struct error *error)
{
    const struct step step = {.type = STEP_COMPUTE,
                              .compute_ns =
                                  (ns + MICROSECOND_NS / 2) / MICROSECOND_NS * MICROSECOND_NS};

    return step.compute_ns <= 0 || job_add_step(builder->scenario, builder->job, &step, error);
}

static bool add_issue(struct builder *builder, size_t index, struct error *error)
{
    const struct trace_collective *collective = &builder->trace->collectives[index];
    struct scenario_job *job = builder->job;
    const struct trace_group *group = &builder->trace->groups.items[collective->parts->group];
    const double parts = collective->is_one_part ? trace_set_size(group, job_rank_count(job)) : 1;
    struct step step = {.type = STEP_COLLECTIVE,
                        .bytes = (uint64_t)fmin((double)collective->bytes * parts, TRACE_MAX_BYTES),
                        .is_async = true};

    builder->issuing_steps[index] = (uint32_t)job->step_count;
    return trace_traffic_find(&builder->traffic, collective, &step.traffic, error) &&
           job_add_step(builder->scenario, job, &step, error);
}

static bool add_wait(struct builder *builder, size_t index, struct error *error)
{
    struct scenario_job *job = builder->job;
    const struct step step = {.type = STEP_WAIT, .awaited = builder->issuing_steps[index]};

    if (step.awaited + 1 < job->step_count)
        return job_add_step(builder->scenario, job, &step, error);
    job->steps[step.awaited].is_async = false;
    return true;
}

/* Compute fills the timeline, except from where it stops for a collective to where that ends. */
static bool add_steps(struct builder *builder, struct error *error)
{
    int64_t now_ns = 0;

    /* A wait that outlasts the iteration takes the start of the next. */
    for (size_t i = 0; i < builder->timestamp_count; i++)
        now_ns = clock_later(now_ns, builder->timestamps[i].until_ns - builder->iteration_ns);
    qsort(builder->timestamps, builder->timestamp_count, sizeof *builder->timestamps,
          compare_timestamps);
    for (size_t i = 0; i < builder->timestamp_count; i++) {
        const struct timestamp *timestamp = &builder->timestamps[i];

        if (!add_compute(builder, timestamp->time_ns - now_ns, error) ||
            !(timestamp->is_wait ? add_wait : add_issue)(builder, timestamp->collective, error))
            return false;
        now_ns = clock_later(now_ns, clock_later(timestamp->time_ns, timestamp->until_ns));
    }
    return add_compute(builder, builder->iteration_ns - now_ns, error);
}

static bool check_fits(const struct trace *trace, uint32_t ranks, struct error *error)
{
    if (ranks % trace->min_ranks != 0)
        return error_set(error, "the job has %u ranks, but the trace needs a multiple of %u", ranks,
                         trace->min_ranks);
    for (size_t i = 0; i < trace->collective_count; i++) {
        if (trace->collectives[i].bytes > 0)
            return true;
    }
    if (trace->collective_count > 0)
        return error_set(error, "its collectives have no sizes; profile with record_shapes=True");
    if (trace->lead && trace->lead->advice)
        return error_set(error, "holds no collectives that can be simulated: %s",
                         trace->lead->advice);
    return error_set(error, "holds no collectives, so there is nothing to simulate%s",
                     trace->format->advice);
}

bool trace_takes_iteration_time(const struct trace *trace)
{
    return !trace->lead || trace->lead->timing != TIMING_KERNELS;
}

bool job_add_trace(struct scenario *scenario, struct scenario_job *job, const struct trace *trace,
                   int64_t iteration_ns, struct error *error)
{
    struct builder builder = {.scenario = scenario, .job = job, .trace = trace};

    if (!check_fits(trace, job_rank_count(job), error))
        return error_wrap(error, "%s: ", trace->path);
    if (trace->rank_count > 0 && trace->rank_count != job_rank_count(job))
        notes_add(&scenario->notes, "%s is of %u ranks: assumed the same steps on %u", trace->path,
                  trace->rank_count, job_rank_count(job));
    if (!trace_takes_iteration_time(trace) && iteration_ns > 0)
        notes_add(&scenario->notes, "%s has times of its own: ignored the one given", trace->path);
    builder.timestamps = calloc(2 * trace->collective_count + 1, sizeof *builder.timestamps);
    builder.issuing_steps = calloc(trace->collective_count + 1, sizeof *builder.issuing_steps);

    bool ok = (trace_traffic_start(&builder.traffic, scenario, job, trace) && builder.timestamps &&
               builder.issuing_steps) ||
              error_no_memory(error);

    if (ok && trace_takes_iteration_time(trace))
        list_blocking_timestamps(&builder, iteration_ns);
    else if (ok)
        list_timed_timestamps(&builder);
    ok = ok && add_steps(&builder, error);
    trace_traffic_clear(&builder.traffic);
    load_meter_clear(&builder.meter);
    free(builder.timestamps);
    free(builder.issuing_steps);
    return ok || error_wrap(error, "%s: ", trace->path);
}
