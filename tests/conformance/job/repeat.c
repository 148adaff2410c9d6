/* The step that runs some collectives again and again: one by one, in a group, or in a graph. */
#include "common/base/clock.h"
#include "tests/conformance/job/operation.h"
#include "tests/conformance/job/step.h"
#include "tests/conformance/job/timings.h"

#include <inttypes.h>
#include <string.h>

#define MAX_OPERATIONS 8
/* The first round may connect, and the second starts rested, after the check of the first. */
#define FIRST_STEADY_ROUND 2

struct mark {
    uint64_t sent_bytes;
    int64_t busy_ns;
};

struct round {
    struct team *team;
    struct operation operations[MAX_OPERATIONS];
    size_t operation_count;
    /* How many operations are put in a group, groups in a graph, and those in the queue. */
    int64_t grouped;
    int64_t captured;
    int64_t queued;
    int64_t times;
    int64_t pause_ms;
    cudaGraphExec_t graph;
};

static void add_way(struct round *round, const struct call *call)
{
    if (strcmp(call->name, "group") == 0)
        round->grouped = call->numbers[0];
    else if (strcmp(call->name, "graph") == 0)
        round->captured = call->numbers[0];
    else if (strcmp(call->name, "queue") == 0)
        round->queued = call->numbers[0];
    else
        fail("\"%s\" is not group, graph or queue", call->name);
}

static struct round parse(const struct rank *rank, const char *text)
{
    struct round round = {.team = rank->current, .queued = 1};
    struct call call;

    for (text = call_parse(&call, text); *text == '/'; text = call_parse(&call, text + 1))
        add_way(&round, &call);
    for (;; text = call_parse(&call, text + 1)) {
        struct operation *operation = &round.operations[round.operation_count++];

        *operation = operation_create(round.team, kind_named(call.name), call.numbers[0]);
        if (rank->registers_buffers)
            operation_register(operation);
        if (*text != '+' || round.operation_count == MAX_OPERATIONS)
            break;
    }
    if (*text != '\0' || call.number_count == 0)
        fail("expected KIND:BYTES[:TIMES[:PAUSE_MS]] at \"%s%s\"", call.name, text);
    round.times = call.number_count > 1 ? call.numbers[1] : 1;
    round.pause_ms = call.numbers[2];
    return round;
}

static int64_t at_least_one(int64_t count)
{
    return count > 0 ? count : 1;
}

static void launch_group(const struct round *round)
{
    if (round->grouped)
        MUST(ncclGroupStart());
    for (int64_t copy = 0; copy < at_least_one(round->grouped); copy++) {
        for (size_t i = 0; i < round->operation_count; i++)
            operation_launch(&round->operations[i]);
    }
    if (round->grouped)
        MUST(ncclGroupEnd());
}

static void capture(struct round *round)
{
    cudaGraph_t graph;

    MUST(cudaStreamBeginCapture(round->team->stream, cudaStreamCaptureModeGlobal));
    for (int64_t copy = 0; copy < round->captured; copy++)
        launch_group(round);
    MUST(cudaStreamEndCapture(round->team->stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&round->graph, graph, 0));
    MUST(cudaGraphDestroy(graph));
}

static void compute(void *argument)
{
    const struct round *round = argument;

    clock_sleep_until(clock_now_ns() + imaxabs(round->pause_ms) * MILLISECOND_NS);
}

static void run(struct round *round, struct timings *timings)
{
    if (round->pause_ms < 0)
        MUST(cudaLaunchHostFunc(round->team->stream, compute, round));
    else if (round->pause_ms > 0)
        compute(round);

    const int64_t start_ns = clock_now_ns();

    for (int64_t copy = 0; copy < round->queued; copy++) {
        if (round->graph)
            MUST(cudaGraphLaunch(round->graph, round->team->stream));
        else
            launch_group(round);
    }
    MUST(cudaStreamSynchronize(round->team->stream));
    timings_add(timings, start_ns);
}

/* All the sends and receives of a group are one collective. */
static void count(struct rank *rank, const struct round *round)
{
    const int64_t groups = round->times * round->queued * at_least_one(round->captured);
    const int64_t copies = groups * at_least_one(round->grouped);
    bool has_grouped_p2p = false;

    for (size_t i = 0; i < round->operation_count; i++) {
        const struct operation *operation = &round->operations[i];
        const bool is_merged = round->grouped && operation_is_p2p(operation);
        const int64_t calls = operation->kind == BROADCASTS ? round->team->size : 1;

        rank_count(rank, is_merged ? 0 : copies * calls, copies * operation_bytes(operation));
        has_grouped_p2p |= is_merged;
    }
    rank_count(rank, has_grouped_p2p ? groups : 0, 0);
}

static struct mark mark_now(const struct timings *timings)
{
    return (struct mark){rank_sent_bytes(), timings->total_ns};
}

static void report_rate(const char *name, struct mark start, struct mark end)
{
    report(", \"%s\": %.2f", name,
           (double)(end.sent_bytes - start.sent_bytes) * 8e-6 /
               clock_seconds(end.busy_ns - start.busy_ns));
}

void step_repeat(struct rank *rank, const char *text)
{
    struct round round = parse(rank, text);
    struct timings timings = {0};
    const struct mark start = mark_now(&timings);
    struct mark steady = start;

    if (round.captured)
        capture(&round);
    for (int64_t time = 0; time < round.times; time++) {
        if (time == FIRST_STEADY_ROUND)
            steady = mark_now(&timings);
        run(&round, &timings);
        /* A check takes longer than a fast collective, and would delay the peers' next. */
        for (size_t i = 0; i < round.operation_count && (time == 0 || time == round.times - 1); i++)
            operation_check(&round.operations[i]);
    }
    count(rank, &round);
    report_rate("mbps", start, mark_now(&timings));
    report_rate("steady_mbps", steady, mark_now(&timings));
    timings_print(&timings, "");
    if (round.graph)
        MUST(cudaGraphExecDestroy(round.graph));
    for (size_t i = 0; i < round.operation_count; i++)
        operation_destroy(&round.operations[i]);
}
