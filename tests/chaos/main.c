/*
 * The chaos run, which scripts/test-chaos drives. For each fault it prints a line
 * with tabs: its kind; in seconds, how long it lasted, how long coordination took to come back, and
 * how long the standby took, or 0; and the most bytes by which a process has grown.
 *
 * Given a command instead, it runs that beside the undisturbed jobs, as their operator.
 */
#include "common/base/random.h"
#include "common/base/units.h"
#include "sim/scenario/read.h"
#include "testbed/sandbox.h"
#include "tests/chaos/checks.h"
#include "tests/chaos/faults.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE                                                                                \
    "usage: chaos [-n FAULTS] [-s SEED] [-k KIND] [-b BRIEFEST] [-l LONGEST] [-p PATIENCE] " \
    "SCENARIO [COMMAND...]"

struct run {
    struct site site;
    struct baselines baselines;
    struct random random;
    uint64_t fault_total;
    const struct fault *sole_kind; /* or NULL for all */
    int64_t briefest_ns;
    int64_t longest_ns;
    char **command; /* empty for a run of faults */
};

static uint32_t draw(struct run *run, size_t count)
{
    return (uint32_t)(random_next(&run->random) % count);
}

/* Even in its logarithm, so that faults end on both sides of every lease and timeout. */
static int64_t draw_length_ns(struct run *run)
{
    const double range = (double)run->longest_ns / (double)run->briefest_ns;

    return (int64_t)((double)run->briefest_ns * pow(range, random_uniform(&run->random)));
}

static struct target draw_target(struct run *run, const struct fault *fault, uint64_t number)
{
    const struct site *site = &run->site;
    struct target target = {.daemon = SITE_PRIMARY, .limit_bps = 1000000 * (number + 1)};

    if (fault->targets_agent)
        target.daemon = SITE_FIRST_AGENT + draw(run, site->lan.station_count - SITE_FIRST_AGENT);
    target.job = draw(run, site->scenario->job_count);
    target.rank = draw(run, site->jobs[target.job].ranks.member_count);
    return target;
}

static void run_fault(struct run *run, const struct fault *fault, uint64_t number)
{
    struct site *site = &run->site;
    const struct target target = draw_target(run, fault, number);
    const int64_t length_ns = draw_length_ns(run);
    const int64_t start_ns = clock_now_ns();

    site->fault = fault->name;
    site->failover_ns = 0;
    fault->inject(site, &target);
    /* Jobs have to get on while it lasts, and not only afterwards. */
    if (length_ns > GATE_LEASE_NS)
        check_progress(site);
    site_pause(site, start_ns + length_ns - clock_now_ns());

    const int64_t end_ns = clock_now_ns();

    fault->repair(site, &target);

    const int64_t back_ns = faults_check_recovery(site, fault, end_ns);

    if (fault->check)
        fault->check(site, &target);
    check_progress(site);

    const int64_t growth_bytes = check_leaks(site, &run->baselines);

    printf("%s\t%.3f\t%.3f\t%.3f\t%" PRId64 "\n", fault->name, clock_seconds(end_ns - start_ns),
           clock_seconds(back_ns), clock_seconds(site->failover_ns), growth_bytes);
    fflush(stdout);
}

/*
 * Each round has every kind once, in an order of its own. A leak shows only in a process that
 * lives long, so the schedulers' lives are spared in the rounds that end in the first half.
 */
static void run_all_faults(struct run *run)
{
    size_t order[FAULT_KINDS] = {0};

    check_coordination(&run->site, SITE_PRIMARY, clock_now_ns());
    check_leaks(&run->site, &run->baselines);
    for (uint64_t number = 0; number < run->fault_total;) {
        const bool spares = number + FAULT_KINDS <= run->fault_total / 2;

        for (size_t i = 0; i < FAULT_KINDS; i++) {
            const size_t place = draw(run, i + 1);

            order[i] = order[place];
            order[place] = i;
        }
        for (size_t i = 0; i < FAULT_KINDS && number < run->fault_total; i++) {
            const struct fault *fault = &faults[order[i]];

            if (run->sole_kind ? fault == run->sole_kind : !(spares && fault->ends_scheduler))
                run_fault(run, fault, number++);
        }
    }
}

static void run_command(struct site *site, char **words)
{
    struct error error;

    site->fault = words[0];
    site_require(site, lan_enter(&site->lan, SITE_PRIMARY, &error), &error);

    const pid_t pid = child_fork(&error);

    if (pid == 0) {
        setenv("TACTUS_SCHEDULER", site_endpoint(SITE_PRIMARY).text, 1);
        setenv("TACTUS_KEYS", site_keys().text, 1);
        execvp(words[0], words);
        _exit(EXIT_FAILURE);
    }
    site_require(site, pid > 0, &error);
    if (child_wait(pid) != EXIT_SUCCESS)
        site_fail(site, "it has failed");
}

static bool supervise(void *argument, struct error *error)
{
    struct run *run = argument;

    (void)error;
    site_open(&run->site);
    check_progress(&run->site);
    if (run->command[0])
        run_command(&run->site, run->command);
    else
        run_all_faults(run);
    site_close(&run->site);
    /* However often it was torn, what reached the disk has to make sense. */
    site_run_tactus(&run->site, "inspect", site_file(&run->site, "recording").text);
    return true;
}

static bool parse_kind(struct run *run, const char *name, struct error *error)
{
    for (run->sole_kind = faults; run->sole_kind < faults + FAULT_KINDS; run->sole_kind++) {
        if (strcmp(run->sole_kind->name, name) == 0)
            return true;
    }
    return error_set(error, "no kind of fault is called \"%s\"", name);
}

static bool parse_flag(struct run *run, int letter, struct error *error)
{
    switch (letter) {
    case 'n':
        return units_parse_count(optarg, 1, UINT32_MAX, &run->fault_total, error);
    case 's':
        return units_parse_count(optarg, 0, UINT64_MAX, &run->site.seed, error);
    case 'k':
        return parse_kind(run, optarg, error);
    case 'b':
        return units_parse_time(optarg, &run->briefest_ns, error);
    case 'l':
        return units_parse_time(optarg, &run->longest_ns, error);
    case 'p':
        return units_parse_time(optarg, &run->site.timeout_ns, error);
    default:
        return error_set(error, USAGE);
    }
}

static bool parse(struct run *run, int argc, char **argv, struct error *error)
{
    for (int letter; (letter = getopt(argc, argv, "+n:s:k:b:l:p:")) != -1;) {
        if (!parse_flag(run, letter, error))
            return false;
    }
    if (optind == argc)
        return error_set(error, USAGE);
    if (run->briefest_ns == 0)
        return error_set(error, "a fault must last for some time");
    run->site.scenario_path = argv[optind];
    run->command = argv + optind + 1;
    run->site.is_checked = run->command[0] != NULL;
    run->random.state = run->site.seed;
    return true;
}

static bool run_in_sandbox(struct run *run, struct error *error)
{
    char disk[] = "/tmp/tactus-chaos-XXXXXX";
    struct sandbox sandbox;

    if (run->site.scenario->job_count > SITE_MAX_JOBS)
        return error_set(error, "it takes at most %d jobs", SITE_MAX_JOBS);
    run->site.disk = mkdtemp(disk);
    if (!run->site.disk)
        return error_set(error, "cannot make a folder in /tmp");

    const bool has_passed =
        sandbox_start(&sandbox, supervise, run, error) && sandbox_wait(&sandbox, error);

    rmdir(disk);
    run->site.disk = NULL;
    return has_passed;
}

int main(int argc, char **argv)
{
    static struct scenario scenario;
    static struct layout layout;
    static struct run run = {
        .site = {.scenario = &scenario, .layout = &layout, .seed = 1, .timeout_ns = 60 * SECOND_NS},
        .briefest_ns = 10 * MILLISECOND_NS,
        .longest_ns = 3 * SECOND_NS};
    struct error error;

    run.fault_total = FAULT_KINDS;

    const bool has_passed = parse(&run, argc, argv, &error) &&
                            scenario_load(&scenario, run.site.scenario_path, &error) &&
                            layout_plan(&layout, &scenario, &error) && run_in_sandbox(&run, &error);

    if (!has_passed)
        fprintf(stderr, "chaos: %s\n", error.text);
    layout_clear(&layout);
    scenario_clear(&scenario);
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
