/*
 * Simulates a scenario with the real agents and scheduler, and prints what it cost to steer its
 * last job, which must start after the others have settled. The linker sends the timed calls
 * through here.
 */
#include "common/gate/page.h"
#include "engine/steering/plan.h"
#include "scheduler/scheduler.h"
#include "sim/control/real.h"
#include "sim/fluid/simulation.h"
#include "sim/scenario/read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const char *host; /* one of the job's */
    int64_t began_ns; /* 0 until then */
    int64_t now_ns;

    int64_t job_ns;      /* spent on steering the job */
    int64_t assigned_ns; /* the same, until its last move */
    int64_t last_move_ns;
    uint64_t moves;
    uint64_t others_moves;

    int64_t round_ns; /* spent on any job's steering since the scheduler last sent orders */
    int64_t longest_ns;
    int64_t later_ns;      /* the same, but for rounds in which a job is first described */
    bool is_describing;    /* a pattern in this round that pacing needs anyway */
    int64_t describing_ns; /* the longest that one such has taken */

    uint64_t probes;
    uint64_t start_probes; /* until the host knew paths for all its connections */
    int64_t probed_ns;
} tally;

static bool is_last_job(const struct steering *steering, const struct steering_pattern *pattern)
{
    return pattern && pattern->job->serial == steering->serial;
}

static void count(int64_t began_ns, bool is_for_the_job)
{
    const int64_t spent_ns = tally.began_ns ? clock_now_ns() - began_ns : 0;

    tally.job_ns += is_for_the_job ? spent_ns : 0;
    tally.round_ns += spent_ns;
}

static void note_report(const struct report *report)
{
    if (!tally.began_ns && report->member_count > 0)
        tally.began_ns = tally.now_ns;
    tally.probes = report->probes;
    for (size_t i = 0; i < report->connection_count; i++) {
        static bool is_known[PAGE_CONNECTIONS];
        const struct report_connection *connection = &report->connections[i];

        if (connection->knowledge != PATHS_KNOWN ||
            is_known[connection->connection % PAGE_CONNECTIONS])
            continue;
        is_known[connection->connection % PAGE_CONNECTIONS] = true;
        tally.start_probes = report->probes;
        tally.probed_ns = tally.now_ns;
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

WRAP(scheduler_take);
WRAP(scheduler_settle);
WRAP(engine_add_pattern);
WRAP(steering_update_pattern);
WRAP(steering_add_connection);
WRAP(steering_note_connection);
WRAP(steering_work);
WRAP(plan_work);

void __wrap_scheduler_take(struct scheduler *scheduler, const struct peer *peer,
                           const struct message *message, int64_t now_ns)
{
    tally.now_ns = now_ns;
    if (message->type == MESSAGE_REPORT && strcmp(message->as.report.host, tally.host) == 0)
        note_report(&message->as.report);
    __real_scheduler_take(scheduler, peer, message, now_ns);
}

size_t __wrap_scheduler_settle(struct scheduler *scheduler, int64_t now_ns)
{
    const size_t sent_count = __real_scheduler_settle(scheduler, now_ns);

    tally.longest_ns = clock_later(tally.longest_ns, tally.round_ns);
    if (!tally.is_describing)
        tally.later_ns = clock_later(tally.later_ns, tally.round_ns);
    tally.round_ns = 0;
    tally.is_describing = false;
    return sent_count;
}

struct engine_pattern *__wrap_engine_add_pattern(struct engine *engine,
                                                 struct engine_communicator *communicator,
                                                 const struct connection *connections,
                                                 size_t connection_count, struct error *error)
{
    const int64_t began_ns = clock_now_ns();
    struct engine_pattern *pattern =
        __real_engine_add_pattern(engine, communicator, connections, connection_count, error);

    if (!tally.is_describing)
        count(began_ns, true);
    else if (tally.began_ns)
        tally.describing_ns = clock_later(tally.describing_ns, clock_now_ns() - began_ns);
    return pattern;
}

void __wrap_steering_update_pattern(struct steering *steering, struct steering_pattern *pattern,
                                    const struct connection *connections,
                                    struct steered_connection *const *handles,
                                    size_t connection_count, int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_steering_update_pattern(steering, pattern, connections, handles, connection_count,
                                   now_ns);
    count(began_ns, is_last_job(steering, pattern));
    tally.is_describing = true;
}

struct steered_connection *__wrap_steering_add_connection(struct steering *steering, uint32_t link,
                                                          void *owner)
{
    const int64_t began_ns = clock_now_ns();
    struct steered_connection *connection = __real_steering_add_connection(steering, link, owner);

    count(began_ns, true);
    return connection;
}

void __wrap_steering_note_connection(struct steering *steering,
                                     struct steered_connection *connection,
                                     const struct report_connection *report, int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_steering_note_connection(steering, connection, report, now_ns);
    count(began_ns, !connection->pattern || is_last_job(steering, connection->pattern));
}

void __wrap_steering_work(struct steering *steering, int64_t now_ns)
{
    const int64_t began_ns = clock_now_ns();

    __real_steering_work(steering, now_ns);
    count(began_ns, false);
}

void __wrap_plan_work(struct steering *steering, int64_t *budget, int64_t now_ns)
{
    const struct steering_pattern *pattern = tally.began_ns ? steering->plan.pattern : NULL;
    const uint64_t before = pattern ? pattern->job->move_count : 0;
    const int64_t began_ns = clock_now_ns();

    __real_plan_work(steering, budget, now_ns);
    if (!is_last_job(steering, pattern)) {
        tally.others_moves += pattern ? pattern->job->move_count - before : 0;
        return;
    }
    tally.job_ns += clock_now_ns() - began_ns;
    tally.moves = pattern->job->move_count;
    if (tally.moves > before) {
        tally.assigned_ns = tally.job_ns;
        tally.last_move_ns = now_ns;
    }
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void print_tally(void)
{
    printf("{\"assign_ms\": %.2f, \"last_move_s\": %.2f, \"longest_ms\": %.3f, \"later_ms\": %.3f, "
           "\"describing_ms\": %.1f, "
           "\"moves\": %" PRIu64 ", \"others_moves\": %" PRIu64 ", \"start_probes\": %" PRIu64
           ", \"probed_s\": %.2f, \"later_probes_per_s\": %.1f}\n",
           1e3 * clock_seconds(tally.assigned_ns),
           clock_seconds(tally.last_move_ns - tally.began_ns),
           1e3 * clock_seconds(tally.longest_ns), 1e3 * clock_seconds(tally.later_ns),
           1e3 * clock_seconds(tally.describing_ns), tally.moves, tally.others_moves,
           tally.start_probes, clock_seconds(tally.probed_ns - tally.began_ns),
           (double)(tally.probes - tally.start_probes) /
               clock_seconds(tally.now_ns - tally.probed_ns));
}

static bool run(const char *path, struct error *error)
{
    struct scenario scenario = {0};
    bool ok = scenario_load(&scenario, path, error);
    struct job_result *results = calloc(scenario.job_count + 1, sizeof *results);
    const struct setting setting = {.scenario = &scenario,
                                    .policy = policy_find("tactus", error),
                                    .seed = 1,
                                    .telemetry = TELEMETRY_NONE,
                                    .control = &real_control};

    if (ok)
        tally.host = scenario.fabric.nodes[scenario.jobs[scenario.job_count - 1].hosts[0]].name;
    ok = ok && (results ? simulate(&setting, results, error) : error_no_memory(error));
    free(results);
    scenario_clear(&scenario);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: steering_bench SCENARIO"};

    if (argc != 2 || !run(argv[1], &error)) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    print_tally();
    return EXIT_SUCCESS;
}
