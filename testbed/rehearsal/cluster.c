#include "testbed/rehearsal/cluster.h"

#include "common/base/atomic.h"
#include "common/base/name.h"
#include "sim/scenario/job.h"
#include "testbed/exporter.h"
#include "testbed/fault_injector.h"
#include "testbed/rehearsal/console.h"
#include "testbed/rehearsal/greeting.h"
#include "testbed/rehearsal/injector.h"
#include "testbed/storage.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>

/* How often it looks for processes that have ended. */
#define CHECK_INTERVAL_NS (50 * MILLISECOND_NS)

/* A rank that waits polls this often, and not every 20 us: a rehearsal runs long, and times
 * nothing. */
#define EMULATOR_POLL_NS "1000000"

/*
 * A send on a socket completes once it is in the buffer, so a buffer that held a whole chunk would
 * hide a slow link. It holds what the fastest NIC sends in somewhat more than one of those polls.
 */
#define SOCKET_BUFFER_S 0.0015
#define MIN_SOCKET_BUFFER_BYTES 16e3
#define MAX_SOCKET_BUFFER_BYTES 512e3

struct kept_job {
    struct process_group ranks;
    struct process_group streams;
    bool is_running;
    bool has_failed;
    uint64_t shown_iterations; /* by `iterations`, so far */
    double shown_s;
};

struct cluster {
    const struct cluster_plan *plan;
    struct network network;
    struct daemons daemons;
    struct jobs jobs;
    struct kept_job kept[LAYOUT_MAX_RANKS];
    struct process_group background; /* the scenario's transfers and disturbances */
    struct transfer_result transfers[LAYOUT_MAX_STREAMS];
    struct injector injector;
    bool has_quit;
};

static void complain(struct error *error)
{
    name_make_printable(error->text);
    fprintf(stderr, "tactus: %s\n", error->text);
}

static struct storage_plan plan_storage(struct cluster *cluster, int64_t epoch_ns)
{
    return (struct storage_plan){
        cluster->plan->scenario, &cluster->network, cluster->jobs.trainings,
        cluster->plan->seed,     epoch_ns,          cluster->transfers};
}

/* NULL while all is well with the job. */
static const struct error *find_failure(struct cluster *cluster, size_t job)
{
    const struct training *training = &cluster->jobs.trainings[job];
    struct error error;

    if (!process_group_check(&cluster->kept[job].ranks, &error) ||
        !process_group_check(&cluster->kept[job].streams, &error))
        training_note_failure(training, &error);
    return training_failure(training);
}

/* Starts the ranks of each job that is not running, and waits for them to connect. */
static bool connect_jobs(struct cluster *cluster, struct error *error)
{
    const struct scenario *scenario = cluster->plan->scenario;

    for (size_t i = 0; i < scenario->job_count; i++) {
        if (!cluster->kept[i].is_running &&
            !jobs_start_one(&cluster->jobs, i, &cluster->kept[i].ranks, error))
            return false;
    }
    for (size_t connecting = 1; connecting > 0;) {
        clock_sleep_until(clock_now_ns() + CHECK_INTERVAL_NS);
        for (size_t i = 0; i < scenario->job_count; i++) {
            const struct error *failure = find_failure(cluster, i);

            if (failure && !cluster->kept[i].is_running)
                return error_set(error, "job \"%s\" did not start: %s", scenario->jobs[i].name,
                                 failure->text);
        }
        if (!daemons_check(&cluster->daemons, error) ||
            !jobs_count_behind(&cluster->jobs, training_is_connected, "in connecting", &connecting,
                               error))
            return false;
    }
    return true;
}

static bool begin_job(struct cluster *cluster, size_t job, int64_t epoch_ns, struct error *error)
{
    const struct storage_plan storage = plan_storage(cluster, epoch_ns);

    cluster->kept[job].is_running = true;
    training_start(&cluster->jobs.trainings[job], epoch_ns);
    return storage_start_streams(&cluster->kept[job].streams, &storage, job, error);
}

static bool shrink_socket_buffers(const struct network *network, struct error *error)
{
    const struct layout *layout = network->layout;
    double bytes = MIN_SOCKET_BUFFER_BYTES;

    for (size_t i = 0; i < layout->link_count; i++) {
        if (layout_fabric_node(layout, layout->links[i].from)->is_host)
            bytes = fmax(bytes, layout->links[i].capacity_bps / 8 * SOCKET_BUFFER_S);
    }
    bytes = fmin(bytes, MAX_SOCKET_BUFFER_BYTES);
    /* Our own transport sets its buffers itself, and the kernel doubles what a program asks for. */
    if (setenv("TACTUS_TCP_BUFFER", text_format("%.0fB", bytes / 2).text, 0) != 0)
        return error_no_memory(error);
    return network_set_socket_buffers(network, (uint32_t)bytes, error);
}

static bool set_up(struct cluster *cluster, struct error *error)
{
    const struct cluster_plan *plan = cluster->plan;
    const struct testbed_options *options = plan->daemons.options;

    cluster->jobs = (struct jobs){options->program,  options->ranks, plan->scenario,
                                  &cluster->network, plan->seed,     .is_rehearsal = true};
    if (setenv("TACTUS_EMULATOR_POLL_NS", EMULATOR_POLL_NS, 0) != 0)
        return error_no_memory(error);
    return network_build(&cluster->network, plan->layout, error) &&
           shrink_socket_buffers(&cluster->network, error) &&
           fault_injector_prepare(plan->scenario, &cluster->network, error) &&
           (plan->exporter_fd < 0 || exporter_start(&cluster->daemons.exporter, &cluster->network,
                                                    plan->exporter_fd, error)) &&
           daemons_start_agents(&cluster->daemons, &plan->daemons, &cluster->network, error) &&
           daemons_await_agents(&cluster->daemons, &plan->daemons, error) &&
           connect_jobs(cluster, error);
}

static bool begin(struct cluster *cluster, struct error *error)
{
    const struct scenario *scenario = cluster->plan->scenario;
    const int64_t epoch_ns = clock_now_ns();
    const struct storage_plan storage = plan_storage(cluster, epoch_ns);

    cluster->injector = (struct injector){&cluster->jobs, .epoch_ns = epoch_ns};
    for (size_t i = 0; i < scenario->job_count; i++) {
        if (!begin_job(cluster, i, epoch_ns, error))
            return false;
    }
    return storage_start_transfers(&cluster->background, &storage, error) &&
           fault_injector_start(&cluster->background, scenario, &cluster->network, epoch_ns, error);
}

/* A job that has failed is left as it is, for Tactus to explain. */
static void check_job(struct cluster *cluster, size_t index)
{
    struct kept_job *job = &cluster->kept[index];
    struct training *training = &cluster->jobs.trainings[index];
    const struct error *failure = find_failure(cluster, index);
    struct error note;

    if (failure && !job->has_failed) {
        job->has_failed = true;
        cluster->injector.is_wrecked[index] = true;
        error_format(&note, "job \"%s\" waits until `clear` restarts it: %s",
                     training_script(training)->name, failure->text);
        complain(&note);
    }
    if (training_is_finished(training)) {
        training_release(training);
        process_group_clear(&job->streams);
    }
}

static bool check(struct cluster *cluster, struct error *error)
{
    struct error note;

    for (size_t i = 0; i < cluster->plan->scenario->job_count; i++)
        check_job(cluster, i);
    if (!process_group_check(&cluster->background, &note) ||
        !process_group_check(&cluster->injector.traffic, &note))
        complain(&note);
    return daemons_check(&cluster->daemons, error);
}

static void end_job(struct cluster *cluster, size_t index)
{
    struct kept_job *job = &cluster->kept[index];
    struct training *training = &cluster->jobs.trainings[index];

    process_group_clear(&job->streams);
    process_group_clear(&job->ranks);
    /* Ranks die with their launcher, and then are children of the sandbox's first process. */
    for (uint32_t rank = 0; rank < job_rank_count(training_script(training)); rank++)
        child_wait(load_relaxed(&training_faults(training, rank)->pid));
    training_clear(training);
    *job = (struct kept_job){0};
}

static bool clear(struct cluster *cluster, struct error *error)
{
    const struct scenario *scenario = cluster->plan->scenario;
    struct text restarted = {""};

    for (size_t i = 0; i < scenario->job_count; i++) {
        if (cluster->injector.is_wrecked[i])
            end_job(cluster, i);
    }
    if (!injector_clear(&cluster->injector, error) || !connect_jobs(cluster, error))
        return false;
    for (size_t i = 0; i < scenario->job_count; i++) {
        if (cluster->kept[i].is_running)
            continue;
        /* It does not wait for its start again. */
        if (!begin_job(cluster, i,
                       clock_now_ns() - scenario_start_ns(scenario, i, cluster->plan->seed), error))
            return false;
        restarted =
            text_format("%s; job \"%s\" has restarted", restarted.text, scenario->jobs[i].name);
    }
    printf("every fault is cleared%s\n", restarted.text);
    return true;
}

static void show_iterations(struct kept_job *job, const struct training *training)
{
    const struct job_result all = training_measure(training).result;
    const uint64_t count = all.iterations - job->shown_iterations;
    const double all_s = all.iteration_s * (double)all.iterations;

    printf("job \"%s\": %" PRIu64 " iteration%s", all.name, count, count == 1 ? "" : "s");
    if (count > 0) {
        printf(" of %.1f ms", 1e3 * (all_s - job->shown_s) / (double)count);
        job->shown_iterations = all.iterations;
        job->shown_s = all_s;
    }
    putchar('\n');
}

/* Fails only if the cluster cannot go on. */
static bool obey(struct cluster *cluster, char *line, struct error *error)
{
    const struct cluster_plan *plan = cluster->plan;
    struct instruction instruction;
    struct error refusal;

    if (!instruction_parse(&instruction, line, plan->scenario, plan->layout, &refusal)) {
        complain(&refusal);
        return true;
    }
    switch (instruction.kind) {
    case INSTRUCTION_NONE:
        break;
    case INSTRUCTION_QUIT:
        cluster->has_quit = true;
        break;
    case INSTRUCTION_HELP:
        instruction_write_help(stdout);
        break;
    case INSTRUCTION_ITERATIONS:
        for (size_t i = 0; i < plan->scenario->job_count; i++)
            show_iterations(&cluster->kept[i], &cluster->jobs.trainings[i]);
        break;
    case INSTRUCTION_CLEAR:
        return clear(cluster, error);
    default:
        if (injector_apply(&cluster->injector, &instruction, &refusal))
            puts(instruction_describe(&instruction, plan->scenario, plan->layout).text);
        else
            complain(&refusal);
    }
    return true;
}

static bool serve(struct cluster *cluster, struct error *error)
{
    struct console console = {.fd = STDIN_FILENO};

    /* Else a rehearsal in a shell's background would be stopped by its first read. */
    signal(SIGTTIN, SIG_IGN);
    greeting_write(&cluster->plan->daemons, cluster->plan->scenario, stdout);
    while (!cluster->has_quit) {
        fflush(stdout);

        const enum console_result result =
            console_read(&console, clock_now_ns() + CHECK_INTERVAL_NS);

        if (result == CONSOLE_OVERLONG)
            fprintf(stderr, "tactus: a line may have up to %d bytes\n", CONSOLE_LINE_BYTES - 1);
        if (!check(cluster, error) ||
            (result == CONSOLE_LINE && !obey(cluster, console.line, error)))
            return false;
    }
    return true;
}

bool cluster_keep(void *plan, struct error *error)
{
    struct cluster cluster = {.plan = plan};

    return set_up(&cluster, error) && begin(&cluster, error) && serve(&cluster, error);
}
