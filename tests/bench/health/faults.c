/*
 * Gives each of the healthy jobs a late rank, and a rank that hangs. Prints for each the fault, the
 * iteration's length, the delay ("none" if it was not found), and whether only that rank was named.
 */
#include "common/base/random.h"
#include "tests/bench/health/bench.h"
#include "tests/bench/health/jobs.h"
#include "tests/bench/health/reviews.h"

#define COST 0.1
#define MAX_HOSTS 8
#define TIMED_STEPS 300
#define BISECTIONS 9

/* The job has done so many steps when the fault comes. It is given as many, or two minutes. */
#define STEPS_BEFORE 30
#define MIN_WAIT_NS (120 * SECOND_NS)

static double time_steps(struct model_spec spec, uint32_t rank, double factor)
{
    static const int64_t offsets_ns[MAX_HOSTS];
    int64_t now_ns = SECOND_NS;

    spec.compile_ns = 0;
    spec.break_interval_ns = 0;
    spec.lifetime_ns = 0;

    struct model_job *job = model_job_create(&spec, offsets_ns, now_ns);

    model_job_slow_gpu(job, rank, factor);
    while (model_job_steps(job) <= TIMED_STEPS)
        model_job_advance(job, now_ns += spec.iteration_ns / 4);
    model_job_destroy(job);
    return clock_seconds(now_ns - SECOND_NS);
}

/* By how much the rank must be slower, for the job to lose COST of its time. */
static double find_factor(const struct model_spec *spec, uint32_t rank)
{
    const double wanted_s = time_steps(*spec, rank, 1) / (1 - COST);
    double low = 1;
    double high = 3;

    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = (low + high) / 2;

        *(time_steps(*spec, rank, middle) < wanted_s ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static void run_job(uint32_t seed, enum health_cause cause)
{
    struct model_spec spec = jobs_draw(seed);
    struct random random = {spec.seed};
    /* Rank 0 is given two minutes, because it may be writing a checkpoint. */
    const uint32_t rank = 1 + (uint32_t)(random_next(&random) % (spec.hosts * spec.gpus - 1));
    const int64_t wait_ns = clock_later(STEPS_BEFORE * spec.iteration_ns, MIN_WAIT_NS);
    int64_t delay_ns = 0;

    /* A break would count as delay. */
    spec.break_interval_ns = 0;

    struct model_cluster *cluster = jobs_create_cluster(&spec);
    struct model_job *job = model_cluster_start(cluster, &spec, 0);

    while (model_job_steps(job) < STEPS_BEFORE)
        model_cluster_run(cluster, JOBS_TICK_NS);
    model_cluster_run(cluster, (int64_t)((1 + random_uniform(&random)) * (double)MIN_WAIT_NS));
    if (cause == HEALTH_LATE_RANK)
        model_job_slow_gpu(job, rank, find_factor(&spec, rank));
    else
        model_job_set_fault(job, rank, MODEL_HANGS);
    for (; delay_ns < wait_ns && !(reviews.cause == cause && reviews_name(rank));
         delay_ns += JOBS_TICK_NS)
        model_cluster_run(cluster, JOBS_TICK_NS);
    printf("%s %.2f %s %d seed %u (%s), rank %u: %s\n", health_cause_code(cause),
           clock_seconds(spec.iteration_ns),
           delay_ns < wait_ns ? text_format("%.1f", clock_seconds(delay_ns)).text : "none",
           delay_ns < wait_ns && reviews.rank_count == 1, seed, jobs_describe(&spec).text, rank,
           reviews.text);
    model_cluster_destroy(cluster);
}

void bench_faults(uint32_t first, uint32_t count)
{
    for (uint32_t seed = first; seed < first + count; seed++) {
        run_job(seed, HEALTH_LATE_RANK);
        run_job(seed, HEALTH_NOT_LAUNCHED);
    }
}
