#include "tests/support/training/program.h"

#include <math.h>

#define BUCKETS 4
#define SHARDED_LAYERS 3
#define EXPERT_LAYERS 2
#define SMALL_BYTES 4096

/* Parts of a step's computing. */
#define FORWARD_SHARE (1.0 / 3)
#define OPTIMISER_SHARE 0.03

/* A step that is slow is longer by 5% to 50%, and a CPU that pauses does so for 0.1 s to 3 s. */
#define SLOW_STEP_CHANCE 0.01
#define CPU_PAUSE_CHANCE 0.002

/* The quickest rank may take this part less than the slowest. */
#define LOADING_SKEW 0.5
#define COMPILING_SKEW 0.3
#define WRITING_SKEW 0.3
#define PAUSING_SKEW 0.1

#define MAX_EXIT_NS (30 * SECOND_NS)
#define MAX_RANK_0_NS (90 * SECOND_NS)

struct builder {
    struct model_rank *rank;
    const struct model_spec *spec;
    double compute_ns; /* of a whole step */
    bool is_forward_only;
    int64_t compile_ns[2]; /* still to come before the first forward and backward pass */
    struct model_operation next;
};

static double pareto(struct random *random, double least, double shape, double most)
{
    return fmin(least * pow(1 - random_uniform(random), -1 / shape), most);
}

/* From -1 to 1, and the same at every call. */
static double trait(const struct model_spec *spec, uint64_t kind, uint32_t number)
{
    return model_between(&(struct random){random_mix(random_mix(spec->seed, kind), number)}, -1, 1);
}

static int64_t skewed(const struct builder *builder, int64_t length_ns, double skew)
{
    return model_scale(length_ns, model_between(&builder->rank->random, 1 - skew, 1));
}

static void compute(struct builder *builder, bool is_backward, double share)
{
    builder->next.cpu_ns += builder->compile_ns[is_backward];
    builder->compile_ns[is_backward] = 0;
    builder->next.gpu_ns += (int64_t)(share * builder->compute_ns);
}

/* A rank that has no such role goes on computing. */
static void add(struct builder *builder, struct model_operation operation, double share)
{
    struct model_rank *rank = builder->rank;
    const double seconds =
        share * builder->spec->network_share * clock_seconds(builder->spec->iteration_ns);

    if (!rank->seats[operation.role].group)
        return;
    operation.cpu_ns = builder->next.cpu_ns;
    operation.gpu_ns = builder->next.gpu_ns;
    operation.bytes = (uint64_t)fmax(seconds * MODEL_NIC_BPS / 8, SMALL_BYTES);
    builder->next = (struct model_operation){0};
    if (!ARRAY_APPEND(rank->operations, rank->operation_capacity, rank->operation_count, operation))
        model_check(NULL);
}

/* It takes `share` of the step's time on the network. */
static void collective(struct builder *builder, enum model_role role, enum collective_kind kind,
                       double share, uint32_t needs)
{
    add(builder,
        (struct model_operation){
            .needs = needs, .role = role, .kind = kind, .sends = true, .receives = true},
        share);
}

static void barrier(struct builder *builder)
{
    collective(builder, IN_WORLD, COLLECTIVE_ALLREDUCE, 0, 1);
}

static void build_data(struct builder *builder)
{
    compute(builder, false, FORWARD_SHARE);
    for (int i = 0; i < BUCKETS; i++) {
        compute(builder, true, (1 - FORWARD_SHARE) / BUCKETS);
        collective(builder, IN_WORLD, COLLECTIVE_ALLREDUCE, 1.0 / BUCKETS,
                   !builder->spec->overlaps);
    }
}

static void build_sharded(struct builder *builder)
{
    const uint32_t needs = builder->spec->overlaps ? 2 : 1;
    const double share = 1.0 / (3 * SHARDED_LAYERS);

    for (int i = 0; i < SHARDED_LAYERS; i++) {
        collective(builder, IN_WORLD, COLLECTIVE_ALLGATHER, share, needs);
        compute(builder, false, FORWARD_SHARE / SHARDED_LAYERS);
    }
    for (int i = 0; i < SHARDED_LAYERS && !builder->is_forward_only; i++) {
        collective(builder, IN_WORLD, COLLECTIVE_ALLGATHER, share, needs);
        compute(builder, true, (1 - FORWARD_SHARE) / SHARDED_LAYERS);
        collective(builder, IN_WORLD, COLLECTIVE_REDUCESCATTER, share, needs);
    }
}

/* The router gives each rank's experts another number of tokens in each layer. */
static void build_expert(struct builder *builder)
{
    const double share = 0.7 / (4 * EXPERT_LAYERS);

    for (int i = 0; i < (builder->is_forward_only ? 1 : 2) * EXPERT_LAYERS; i++) {
        const bool is_backward = i >= EXPERT_LAYERS;
        const double half = (is_backward ? 1 - FORWARD_SHARE : FORWARD_SHARE) / EXPERT_LAYERS / 2;

        compute(builder, is_backward, half);
        collective(builder, IN_EXPERTS, COLLECTIVE_ALLTOALL, share, 1);
        compute(builder, is_backward,
                half * random_jitter(&builder->rank->random, 2 * builder->spec->jitter));
        collective(builder, IN_EXPERTS, COLLECTIVE_ALLTOALL, share, 1);
    }
    if (!builder->is_forward_only)
        collective(builder, IN_WORLD, COLLECTIVE_ALLREDUCE, 0.3, 1);
}

static uint32_t count_microbatches(const struct model_spec *spec)
{
    return spec->stages + 2;
}

static void exchange(struct builder *builder, enum model_role role, bool sends, bool receives)
{
    add(builder,
        (struct model_operation){.needs = 1,
                                 .role = role,
                                 .kind = COLLECTIVE_SENDRECV,
                                 .sends = sends,
                                 .receives = receives},
        0.1 / count_microbatches(builder->spec));
}

static void pass(struct builder *builder, bool is_backward)
{
    const double slots = count_microbatches(builder->spec) + builder->spec->stages - 1;

    compute(builder, is_backward, (is_backward ? 1 - FORWARD_SHARE : FORWARD_SHARE) / slots);
    collective(builder, IN_TENSOR, COLLECTIVE_ALLREDUCE, 1 / slots, 1);
}

/* One forward, one backward (Narayanan et al., 2021), with a send and a receive launched as one. */
static void build_pipeline(struct builder *builder)
{
    const uint32_t count = count_microbatches(builder->spec);
    const uint32_t warm_up =
        builder->is_forward_only ? count : builder->spec->stages - 1 - builder->rank->stage;

    for (uint32_t i = 0; i < warm_up; i++) {
        exchange(builder, WITH_PREVIOUS, false, true);
        pass(builder, false);
        exchange(builder, WITH_NEXT, true, false);
    }
    if (builder->is_forward_only)
        return;
    exchange(builder, WITH_PREVIOUS, false, true);
    for (uint32_t i = warm_up; i < count; i++) {
        pass(builder, false);
        exchange(builder, WITH_NEXT, true, true);
        pass(builder, true);
        exchange(builder, WITH_PREVIOUS, true, i + 1 < count);
    }
    for (uint32_t i = 0; i < warm_up; i++) {
        exchange(builder, WITH_NEXT, false, true);
        pass(builder, true);
        exchange(builder, WITH_PREVIOUS, true, false);
    }
    collective(builder, IN_DATA, COLLECTIVE_ALLREDUCE, 0.6, 1);
}

static void build_iteration(struct builder *builder)
{
    static void (*const shapes[MODEL_SHAPES])(struct builder *) = {
        [MODEL_DATA] = build_data,
        [MODEL_SHARDED] = build_sharded,
        [MODEL_PIPELINE] = build_pipeline,
        [MODEL_EXPERT] = build_expert,
    };

    shapes[builder->spec->shape](builder);
    builder->next.gpu_ns += (int64_t)(OPTIMISER_SHARE * builder->compute_ns);
}

/* The second step compiles a little again, for shapes that the first has not seen. */
static void start_up(struct builder *builder)
{
    const int64_t compile_ns = builder->spec->compile_ns;

    if (builder->rank->step == 0) {
        barrier(builder);
        builder->next.cpu_ns += skewed(builder, compile_ns / 2, LOADING_SKEW);
        collective(builder, IN_WORLD, COLLECTIVE_BROADCAST, 1, 1);
    }
    for (size_t i = 0; i < COUNT_OF(builder->compile_ns); i++)
        builder->compile_ns[i] =
            skewed(builder, compile_ns / (builder->rank->step == 0 ? 2 : 10), COMPILING_SKEW);
}

/* Returns whether an iteration follows in the same step. */
static bool build_break(struct builder *builder, const struct model_step *step)
{
    switch (step->kind) {
    case MODEL_CHECKPOINT:
        barrier(builder);
        builder->next.cpu_ns += skewed(builder, step->length_ns, WRITING_SKEW);
        return false;
    case MODEL_RANK_0_CHECKPOINT:
        builder->next.cpu_ns += builder->rank->number == 0 ? step->length_ns : 0;
        return trait(builder->spec, 'b', 0) < 0;
    case MODEL_EVALUATION:
        /* Ranks that each hold the whole model meet only at the end. */
        builder->is_forward_only = builder->spec->shape != MODEL_DATA;
        if (!builder->is_forward_only)
            builder->next.cpu_ns += skewed(builder, step->length_ns, PAUSING_SKEW);
        return builder->is_forward_only;
    case MODEL_PAUSE:
        builder->next.cpu_ns += skewed(builder, step->length_ns, PAUSING_SKEW);
        return true;
    default:
        return true;
    }
}

static struct model_step draw_break(struct random *random)
{
    static const double seconds[MODEL_BREAKS][2] = {
        [MODEL_CHECKPOINT] = {5, 90},
        [MODEL_RANK_0_CHECKPOINT] = {5, 90},
        [MODEL_EVALUATION] = {10, 120},
        [MODEL_PAUSE] = {60, 180},
    };
    const enum model_break kind = (enum model_break)(1 + random_next(random) % (MODEL_BREAKS - 1));

    return (struct model_step){
        .kind = kind,
        .length_ns =
            model_scale(SECOND_NS, model_between(random, seconds[kind][0], seconds[kind][1]))};
}

static struct model_step decide_step(struct model_job *job, int64_t now_ns)
{
    struct model_step step = job->wanted_break;

    job->wanted_break = (struct model_step){0};
    if (now_ns >= job->ends_ns)
        return (struct model_step){.is_last = true};
    if (now_ns < job->evaluating_until_ns)
        return (struct model_step){.kind = MODEL_EVALUATION};
    if (job->spec.break_interval_ns > 0 && job->step_count >= 2 && now_ns >= job->next_break_ns) {
        if (job->next_break_ns > 0)
            step = draw_break(&job->random);
        job->next_break_ns =
            now_ns + step.length_ns +
            model_scale(job->spec.break_interval_ns, -log(1 - random_uniform(&job->random)));
    }
    if (step.kind == MODEL_EVALUATION)
        job->evaluating_until_ns = job->spec.shape == MODEL_DATA ? 0 : now_ns + step.length_ns;
    return step;
}

static struct builder begin_step(struct model_rank *rank)
{
    const struct model_spec *spec = &rank->job->spec;
    struct builder builder = {.rank = rank, .spec = spec};

    builder.compute_ns = (double)spec->iteration_ns * (1 - spec->network_share) * rank->slowness *
                         (1 + spec->speed_spread * trait(spec, 'g', rank->number)) *
                         (1 + spec->stage_spread * trait(spec, 's', rank->stage)) *
                         random_jitter(&rank->random, spec->jitter);
    if (spec->has_hiccups && random_uniform(&rank->random) < SLOW_STEP_CHANCE)
        builder.compute_ns *= 1 + pareto(&rank->random, 0.05, 2, 0.5);
    if (spec->has_hiccups && random_uniform(&rank->random) < CPU_PAUSE_CHANCE)
        builder.next.cpu_ns = model_scale(SECOND_NS, pareto(&rank->random, 0.1, 1.5, 3));
    return builder;
}

void model_program_step(struct model_rank *rank)
{
    struct model_job *job = rank->job;
    struct model_step *step = &job->steps[rank->step % COUNT_OF(job->steps)];
    struct builder builder = begin_step(rank);

    if (rank->step == job->step_count) {
        *step = decide_step(job, rank->step_ns);
        job->step_count++;
    }
    rank->operation_count = 0;
    if (job->spec.compile_ns > 0 && rank->step < 2)
        start_up(&builder);
    if (!step->is_last && build_break(&builder, step))
        build_iteration(&builder);
    barrier(&builder);
}

/* Rank 0 saves the model first. */
int64_t model_program_exit_ns(struct model_rank *rank)
{
    return model_scale(rank->number == 0 ? MAX_RANK_0_NS : MAX_EXIT_NS,
                       random_uniform(&rank->random));
}

void model_job_take_break(struct model_job *job, enum model_break kind, int64_t length_ns)
{
    job->wanted_break = (struct model_step){.kind = kind, .length_ns = length_ns};
}

void model_job_slow_gpu(struct model_job *job, uint32_t rank, double factor)
{
    job->ranks[rank].slowness = factor;
}
