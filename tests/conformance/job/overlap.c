/* The steps that time a small all-reduce on one communicator while another carries much. */
#include "common/base/clock.h"
#include "tests/conformance/job/operation.h"
#include "tests/conformance/job/step.h"
#include "tests/conformance/job/timings.h"

#include <pthread.h>
#include <unistd.h>

#define SMALL_PAUSE_US 3000
/* Lets the last round's sends leave, and their debt be paid. */
#define SETTLING_US 150000

struct loop {
    struct rank *rank;
    struct operation operation;
    int64_t end_ns;
    useconds_t pause_us;
    struct timings timings;
};

static void launch_counted(struct rank *rank, const struct operation *operation)
{
    operation_launch(operation);
    rank_count(rank, 1, operation_bytes(operation));
}

/* All-reduces until any rank's time is up, which the sum of the first element tells. */
static void *run_loop(void *argument)
{
    struct loop *loop = argument;

    do {
        usleep(loop->pause_us);

        const int64_t start_ns = clock_now_ns();

        loop->operation.input[0] = start_ns > loop->end_ns ? 1 : 0;
        launch_counted(loop->rank, &loop->operation);
        MUST(cudaStreamSynchronize(loop->operation.team->stream));
        timings_add(&loop->timings, start_ns);
    } while (loop->operation.output[0] == 0);
    operation_destroy(&loop->operation);
    return NULL;
}

void step_beside(struct rank *rank, const int64_t *numbers)
{
    const int64_t end_ns = clock_now_ns() + numbers[2] * MILLISECOND_NS;
    struct loop small = {rank, operation_create(&rank->world, ALL_REDUCE, numbers[0]), end_ns,
                         .pause_us = SMALL_PAUSE_US};
    struct loop large = {rank, operation_create(&rank->child, ALL_REDUCE, numbers[1]),
                         .end_ns = end_ns};
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, run_loop, &large));
    run_loop(&small);
    MUST(pthread_join(thread, NULL));
    timings_print(&small.timings, "");
    timings_print(&large.timings, "large_");
}

static void send_to_partner(struct rank *rank, const struct operation *operation)
{
    const struct team *team = operation->team;

    if (team->rank % 2 == 0)
        MUST(ncclSend(operation->input, operation->count, ncclFloat, team->rank + 1, team->comm,
                      team->stream));
    else
        MUST(ncclRecv(operation->output, operation->count, ncclFloat, team->rank - 1, team->comm,
                      team->stream));
    rank_count(rank, 1, operation_bytes(operation));
}

static void time_behind(struct rank *rank, struct team *small_team, struct team *large_team,
                        void (*launch_large)(struct rank *, const struct operation *),
                        const int64_t *numbers)
{
    const struct operation barrier =
        operation_create(&rank->world, ALL_REDUCE, rank->world.size * (int64_t)sizeof(float));
    const struct operation small = operation_create(small_team, ALL_REDUCE, numbers[0]);
    const struct operation large = operation_create(large_team, ALL_REDUCE, numbers[1]);
    struct timings small_timings = {0};
    struct timings large_timings = {0};

    for (int64_t round = 0; round < numbers[2]; round++) {
        usleep(SETTLING_US);
        launch_counted(rank, &barrier);
        MUST(cudaDeviceSynchronize());

        const int64_t start_ns = clock_now_ns();

        launch_large(rank, &large);
        launch_counted(rank, &small);
        MUST(cudaStreamSynchronize(small_team->stream));
        timings_add(&small_timings, start_ns);
        MUST(cudaDeviceSynchronize());
        timings_add(&large_timings, start_ns);
        operation_check(&small);
    }
    timings_print(&small_timings, "");
    timings_print(&large_timings, "large_");
    operation_destroy(&barrier);
    operation_destroy(&small);
    operation_destroy(&large);
}

void step_behind(struct rank *rank, const int64_t *numbers)
{
    time_behind(rank, &rank->world, &rank->child, launch_counted, numbers);
}

void step_stage(struct rank *rank, const int64_t *numbers)
{
    time_behind(rank, &rank->child, &rank->world, send_to_partner, numbers);
}
