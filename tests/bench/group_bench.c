/*
 * Simulates a scenario under the default policy, and prints what the engine spent on each report,
 * its decisions included. The linker sends the simulator's calls of the engine through here.
 */
#include "engine/engine.h"
#include "sim/fluid/simulation.h"
#include "sim/scenario/read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A group that runs free costs little, so only windows in which orders were given count. */
#define WINDOW_NS (100 * MILLISECOND_NS)

/* By then the links have been confirmed, and the jobs are one group. */
#define WARM_NS (2 * SECOND_NS)

struct tally {
    int64_t spent_ns;
    uint64_t reports;
    uint64_t orders;
};

static struct tally window;
static struct tally total;
static int64_t window_end_ns = WARM_NS;

static void count(int64_t began_ns, int64_t simulated_ns, uint64_t reports, uint64_t orders)
{
    window.spent_ns += clock_now_ns() - began_ns;
    window.reports += reports;
    window.orders += orders;
    if (simulated_ns < window_end_ns)
        return;
    if (window_end_ns > WARM_NS && 10 * window.orders > window.reports) {
        total.spent_ns += window.spent_ns;
        total.reports += window.reports;
    }
    window = (struct tally){0};
    window_end_ns = simulated_ns + WINDOW_NS;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(engine_ready) __real_engine_ready, __wrap_engine_ready;
__typeof__(engine_progress) __real_engine_progress, __wrap_engine_progress;
__typeof__(engine_done) __real_engine_done, __wrap_engine_done;
__typeof__(engine_decide) __real_engine_decide, __wrap_engine_decide;

void __wrap_engine_ready(struct engine *engine, struct engine_pattern *pattern, double bytes,
                         int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_engine_ready(engine, pattern, bytes, now_ns);
    count(began_ns, now_ns, 1, 0);
}

void __wrap_engine_progress(struct engine *engine, struct engine_communicator *communicator,
                            double fraction, int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_engine_progress(engine, communicator, fraction, now_ns);
    count(began_ns, now_ns, 1, 0);
}

void __wrap_engine_done(struct engine *engine, struct engine_communicator *communicator,
                        int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_engine_done(engine, communicator, now_ns);
    count(began_ns, now_ns, 1, 0);
}

size_t __wrap_engine_decide(struct engine *engine, int64_t now_ns, const struct order **orders)
{
    const int64_t began_ns = clock_now_ns();
    const size_t given = __real_engine_decide(engine, now_ns, orders);

    count(began_ns, now_ns, 0, given);
    return given;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool run(const char *path, struct error *error)
{
    struct scenario scenario = {0};
    bool ok = scenario_load(&scenario, path, error);
    struct job_result *results = calloc(scenario.job_count + 1, sizeof *results);
    const struct setting setting = {
        .scenario = &scenario, .policy = policy_find("tactus", error), .seed = 1};

    ok = ok && (results ? simulate(&setting, results, error) : error_no_memory(error));
    free(results);
    scenario_clear(&scenario);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: group_bench SCENARIO"};

    if (argc != 2 || !run(argv[1], &error)) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    printf("{\"reports\": %" PRIu64 ", \"report_us\": %.3f}\n", total.reports,
           (double)total.spent_ns / 1e3 / (double)total.reports);
    return EXIT_SUCCESS;
}
