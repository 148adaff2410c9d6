/*
 * nccl_job RANK RANKS MEETING_PATH STEP...
 *
 * One rank of a plain NCCL program, for the emulated GPU. It checks its results, and prints a line
 * of JSON after each step, and one of totals at the end. Sizes are in bytes.
 *
 *   KIND:BYTES[:TIMES[:PAUSE_MS]]  Runs a collective, and waits for it. A negative pause is on
 *                                  the stream, so that launches run ahead of it. The kinds are
 *                                  allreduce, allgather, reducescatter, broadcast, reduce,
 *                                  broadcasts (one from each rank), alltoall (by sends),
 *                                  alltoall1 (by one call) and shift.
 *   KIND:BYTES+KIND:BYTES...       Runs several before each wait. TIMES and PAUSE_MS come last.
 *   group=N/STEP                   Puts N copies in a group. These three can be combined.
 *   graph=N/STEP                   Captures N copies in a graph, and replays that.
 *   queue=N/STEP                   Launches N copies before each wait.
 *   register                       From now on, registers those steps' buffers.
 *
 *   split:COLORS                   From now on, uses a new child of the first communicator.
 *   parent, child                  From now on, uses that one.
 *   orphan                         Destroys the parent.
 *   renew[:TRAFFIC_CLASS]          Destroys both, counts threads and files, and starts anew.
 *
 *   beside:SMALL:LARGE:MS          Times small all-reduces on the parent, while a second thread
 *                                  runs large ones on the child. They must share no resources.
 *   behind:SMALL:LARGE:TIMES       The same from one thread, which launches the large one first.
 *   stage:SMALL:LARGE:TIMES        Even ranks send to odd ones, and then all time a small
 *                                  all-reduce on the child.
 *
 *   sleep:MS
 *   read=FILE                      Runs each line of the file as a step. A FIFO makes it wait.
 *   abort[:BYTES:MS]               Ends by ncclCommAbort(), now or so long into an all-reduce.
 *   exit, _exit                    Ends by that call, with its communicators as they are.
 */
#include "common/base/array.h"
#include "common/base/clock.h"
#include "tests/conformance/job/operation.h"
#include "tests/conformance/job/step.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NCCL never frees its table of shared connections. Nothing of ours uses its calloc. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:ncclCallocDebug";
}

const char *call_parse(struct call *call, const char *text)
{
    const size_t length = strcspn(text, ":=/+");

    *call = (struct call){0};
    snprintf(call->name, sizeof call->name, "%.*s", (int)length, text);
    for (text += length; (*text == ':' || *text == '=') && call->number_count < MAX_NUMBERS;) {
        char *end;

        call->numbers[call->number_count++] = strtoll(text + 1, &end, 10);
        if (end == text + 1)
            fail("expected a number at \"%s\"", end);
        text = end;
    }
    return text;
}

static void print_totals(const struct rank *rank)
{
    report(", \"collectives\": %" PRId64 ", \"collective_bytes\": %" PRId64
           ", \"sent_bytes\": %" PRIu64 "}\n",
           rank->collectives, rank->collective_bytes, rank_sent_bytes());
}

static size_t count_matches(const char *pattern)
{
    glob_t matches;

    MUST(glob(pattern, GLOB_NOSORT, NULL, &matches));

    const size_t count = matches.gl_pathc;

    globfree(&matches);
    return count;
}

static void step_register(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    rank->registers_buffers = true;
}

static void step_split(struct rank *rank, const int64_t *numbers)
{
    rank_split(rank, numbers[0] > 0 ? (int)numbers[0] : 1);
}

static void step_parent(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    rank->current = &rank->world;
}

static void step_child(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    rank->current = &rank->child;
}

static void step_orphan(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    team_leave(&rank->world);
}

static void step_renew(struct rank *rank, const int64_t *numbers)
{
    team_leave(&rank->child);
    team_leave(&rank->world);
    report(", \"threads\": %zu, \"descriptors\": %zu", count_matches("/proc/self/task/*"),
           count_matches("/proc/self/fd/*"));
    if (numbers[0] > 0)
        rank->traffic_class = (int)numbers[0];
    rank_join_world(rank);
}

static void step_sleep(struct rank *rank, const int64_t *numbers)
{
    (void)rank;
    clock_sleep_until(clock_now_ns() + numbers[0] * MILLISECOND_NS);
}

static void step_exit(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    print_totals(rank);
    exit(EXIT_SUCCESS);
}

static void step_exit_at_once(struct rank *rank, const int64_t *numbers)
{
    (void)numbers;
    print_totals(rank);
    _exit(EXIT_SUCCESS);
}

static void step_abort(struct rank *rank, const int64_t *numbers)
{
    if (numbers[0] > 0) {
        const struct operation operation = operation_create(rank->current, ALL_REDUCE, numbers[0]);

        operation_launch(&operation);
        step_sleep(rank, &numbers[1]);
    }

    const int64_t start_ns = clock_now_ns();

    MUST(ncclCommAbort(rank->current->comm));
    report(", \"abort_ms\": %.0f", 1e3 * clock_seconds(clock_now_ns() - start_ns));
    step_exit(rank, numbers);
}

static void run_step(struct rank *rank, const char *text);

static void run_file(struct rank *rank, const char *path)
{
    FILE *file = fopen(path, "re");
    char step[256];

    if (!file)
        fail("cannot read %s", path);
    while (fscanf(file, "%255s", step) == 1)
        run_step(rank, step);
    fclose(file);
}

static void run_step(struct rank *rank, const char *text)
{
    static const struct {
        const char *name;
        void (*run)(struct rank *, const int64_t *);
    } steps[] = {
        {"register", step_register},  {"split", step_split},   {"parent", step_parent},
        {"child", step_child},        {"orphan", step_orphan}, {"renew", step_renew},
        {"beside", step_beside},      {"behind", step_behind}, {"stage", step_stage},
        {"sleep", step_sleep},        {"abort", step_abort},   {"exit", step_exit},
        {"_exit", step_exit_at_once},
    };
    struct call call;
    size_t i = 0;

    if (strncmp(text, "read=", strlen("read=")) == 0) {
        run_file(rank, text + strlen("read="));
        return;
    }
    call_parse(&call, text);
    while (i < COUNT_OF(steps) && strcmp(call.name, steps[i].name) != 0)
        i++;
    report("{\"step\": \"%s\"", text);
    if (i < COUNT_OF(steps))
        steps[i].run(rank, call.numbers);
    else
        step_repeat(rank, text);
    report("}\n");
}

int main(int argc, char **argv)
{
    struct rank rank = {.traffic_class = NCCL_CONFIG_UNDEF_INT};
    int gpus;

    if (argc < 4)
        fail("usage: nccl_job RANK RANKS MEETING_PATH STEP...");
    report_start();
    rank.world.rank = (int)strtol(argv[1], NULL, 10);
    rank.world.size = (int)strtol(argv[2], NULL, 10);
    rank.meeting = argv[3];
    MUST(cudaGetDeviceCount(&gpus));
    MUST(cudaSetDevice(rank.world.rank % gpus));
    rank_join_world(&rank);
    for (int i = 4; i < argc; i++)
        run_step(&rank, argv[i]);
    team_leave(&rank.child);
    team_leave(&rank.world);
    report("{\"step\": \"end\"");
    print_totals(&rank);
    return EXIT_SUCCESS;
}
