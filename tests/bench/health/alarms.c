/* Runs healthy jobs to their ends. Each spell in a state other than ok is a false alarm. */
#include "tests/bench/health/bench.h"
#include "tests/bench/health/jobs.h"
#include "tests/bench/health/reviews.h"

/* Returns how long it ran. */
static int64_t run_job(uint32_t seed)
{
    const struct model_spec spec = jobs_draw(seed);
    struct model_cluster *cluster = jobs_create_cluster(&spec);
    const struct model_job *job = model_cluster_start(cluster, &spec, 0);
    bool was_alarmed = false;

    while (!model_job_has_ended(job)) {
        model_cluster_run(cluster, JOBS_TICK_NS);
        if (reviews_find_fault() && !was_alarmed)
            printf("alarm %s: seed %u (%s), at %.0f s, step %llu: %s\n",
                   health_cause_code(reviews.cause), seed, jobs_describe(&spec).text,
                   clock_seconds(model_cluster_totals(cluster).elapsed_ns),
                   (unsigned long long)model_job_steps(job), reviews.text);
        was_alarmed = reviews_find_fault();
    }

    const int64_t elapsed_ns = model_cluster_totals(cluster).elapsed_ns;

    model_cluster_destroy(cluster);
    return elapsed_ns;
}

void bench_alarms(uint32_t first, uint32_t count)
{
    int64_t elapsed_ns = 0;

    for (uint32_t seed = first; seed < first + count; seed++)
        elapsed_ns += run_job(seed);
    printf("hours %.1f\n", clock_seconds(elapsed_ns) / 3600);
}
