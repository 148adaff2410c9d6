/*
 * One job with tensor groups of 8, four stages and all the rest in data groups, meets one fault
 * after another. Messages are encoded, and the scheduler's processor time counts as time.
 */
#include "tests/bench/health/bench.h"
#include "tests/bench/health/jobs.h"
#include "tests/bench/health/reviews.h"

#include <math.h>

#define GPUS 8
#define TICK_NS (25 * MILLISECOND_NS)
#define WARM_UP_NS (15 * SECOND_NS)
#define MEASURED_NS (20 * SECOND_NS)
#define MAX_DELAY_NS (30 * SECOND_NS)
#define RECOVERY_NS (12 * SECOND_NS)

static void print_longest_review(const char *phase)
{
    printf("review_%s %.1f\n", phase, 1e3 * clock_seconds(reviews.longest_ns));
    reviews.longest_ns = 0;
}

static void measure_healthy(struct model_cluster *cluster, uint32_t hosts)
{
    model_cluster_run(cluster, WARM_UP_NS);
    print_longest_review("start");

    const struct model_totals before = model_cluster_totals(cluster);
    struct model_totals after = before;
    uint32_t alarmed_ticks = 0;

    reviews.all_ns = 0;
    for (; after.elapsed_ns - before.elapsed_ns < MEASURED_NS;
         after = model_cluster_totals(cluster)) {
        model_cluster_run(cluster, 0);
        alarmed_ticks += reviews_find_fault();
    }

    const double seconds = clock_seconds(after.elapsed_ns - before.elapsed_ns);

    printf("cpu %.1f\n", 100 * clock_seconds(after.cpu_ns - before.cpu_ns) / seconds);
    printf("reviews_cpu %.1f\n", 100 * clock_seconds(reviews.all_ns) / seconds);
    printf("reports %.2f\n", (double)(after.reports - before.reports) / seconds / hosts);
    printf("alarmed %u\n", alarmed_ticks);
    print_longest_review("healthy");
}

/* Prints how long it takes until that rank alone is named, for that cause. */
static void await(struct model_cluster *cluster, enum health_cause cause, uint32_t rank)
{
    const int64_t start_ns = model_cluster_totals(cluster).elapsed_ns;
    int64_t delay_ns = 0;

    while (delay_ns < MAX_DELAY_NS &&
           !(reviews.cause == cause && reviews.rank_count == 1 && reviews_name(rank))) {
        model_cluster_run(cluster, 0);
        delay_ns = model_cluster_totals(cluster).elapsed_ns - start_ns;
    }
    printf("%s %s\n", health_cause_code(cause),
           delay_ns < MAX_DELAY_NS ? text_format("%.1f", clock_seconds(delay_ns)).text : "none");
    printf("text_%s %s\n", health_cause_code(cause), reviews.text);
    print_longest_review(health_cause_code(cause));
}

/* Each fault befalls another stage. */
static void meet_faults(struct model_cluster *cluster, struct model_job *job, uint32_t hosts)
{
    const uint32_t stage_ranks = hosts / 4 * GPUS;
    uint32_t rank = 17;

    model_job_set_fault(job, rank, MODEL_STOPPED);
    await(cluster, HEALTH_STOPPED, rank);
    model_job_set_fault(job, rank, MODEL_SOUND);
    model_cluster_run(cluster, RECOVERY_NS);

    model_job_set_fault(job, rank += stage_ranks + 1, MODEL_HANGS);
    await(cluster, HEALTH_NOT_LAUNCHED, rank);
    model_job_set_fault(job, rank, MODEL_SOUND);
    model_cluster_run(cluster, RECOVERY_NS);

    rank += stage_ranks + 1;
    model_job_slow_nic(job, rank / GPUS, rank % GPUS, INFINITY);
    model_cluster_set_ports(cluster, rank / GPUS, GPUS, UINT64_C(1) << rank % GPUS);
    await(cluster, HEALTH_DEAD_NIC, rank);
    model_job_slow_nic(job, rank / GPUS, rank % GPUS, 1);
    model_cluster_set_ports(cluster, rank / GPUS, GPUS, 0);
    model_cluster_run(cluster, RECOVERY_NS);

    model_job_set_fault(job, rank += stage_ranks + 1, MODEL_MISMATCHES);
    await(cluster, HEALTH_MISMATCH, rank);
}

void bench_scale(uint32_t hosts)
{
    const struct model_spec spec = {.name = "large",
                                    .seed = 1,
                                    .shape = MODEL_PIPELINE,
                                    .hosts = hosts,
                                    .gpus = GPUS,
                                    .nics = GPUS,
                                    .stages = 4,
                                    .iteration_ns = 2 * SECOND_NS,
                                    .network_share = 0.2,
                                    .jitter = 0.01,
                                    .speed_spread = 0.01,
                                    .stage_spread = 0.1,
                                    .publishes_events = true};
    struct model_cluster *cluster = model_cluster_create(&(struct model_cluster_options){
        .hosts = hosts, .seed = 1, .tick_ns = TICK_NS, .counts_cpu = true});
    struct model_job *job = model_cluster_start(cluster, &spec, 0);

    reviews = (struct reviews){.are_timed = true};
    measure_healthy(cluster, hosts);
    meet_faults(cluster, job, hosts);
    model_cluster_destroy(cluster);
}
