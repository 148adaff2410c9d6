/* Counts the messages of a healthy job, with its progress in its pages and without. */
#include "tests/bench/health/bench.h"
#include "tests/bench/health/jobs.h"

#include <math.h>

#define HOSTS 8
#define WARM_UP_NS (10 * SECOND_NS)
#define MEASURED_NS (120 * SECOND_NS)

static void count(const char *name, const struct model_spec *spec)
{
    struct model_cluster *cluster = model_cluster_create(&(struct model_cluster_options){
        .hosts = HOSTS, .seed = 1, .tick_ns = 5 * MILLISECOND_NS, .mode = MODE_ACTIVE});

    model_cluster_start(cluster, spec, 0);
    model_cluster_run(cluster, WARM_UP_NS);

    const struct model_totals before = model_cluster_totals(cluster);
    const char *suffix = spec->hides_progress ? "_without" : "";
    uint64_t reports[HOSTS];

    for (uint32_t host = 0; host < HOSTS; host++)
        reports[host] = model_cluster_reports(cluster, host);
    model_cluster_run(cluster, MEASURED_NS);

    const struct model_totals after = model_cluster_totals(cluster);
    const double seconds = clock_seconds(MEASURED_NS);
    double fewest = INFINITY;

    for (uint32_t host = 0; host < HOSTS; host++)
        fewest = fmin(fewest, (double)(model_cluster_reports(cluster, host) - reports[host]));
    printf("%s_reports%s %.3f\n", name, suffix,
           (double)(after.reports - before.reports) / HOSTS / seconds);
    printf("%s_orders%s %.3f\n", name, suffix,
           (double)(after.orders - before.orders) / HOSTS / seconds);
    printf("%s_fewest%s %.3f\n", name, suffix, fewest / seconds);
    model_cluster_destroy(cluster);
}

void bench_messages(void)
{
    for (int hides_progress = 0; hides_progress < 2; hides_progress++) {
        struct model_spec spec = {.name = "job",
                                  .seed = 1,
                                  .shape = MODEL_PIPELINE,
                                  .hosts = HOSTS,
                                  .gpus = 8,
                                  .nics = 8,
                                  .stages = 2,
                                  .iteration_ns = SECOND_NS,
                                  .jitter = 0.02,
                                  .publishes_events = true,
                                  .hides_progress = hides_progress};

        count("small", &spec);
        spec.network_share = 0.2;
        count("pipeline", &spec);
        spec.shape = MODEL_DATA;
        count("data", &spec);
    }
}
