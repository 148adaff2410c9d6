/*
 * A vendor's throughput through the plugin, beside its own. Prints a size, both rates in bytes a
 * second, and the percentage kept, on each line.
 *   plugin_wrapped PLUGIN
 *
 * One thread drives both ends of one loopback connection, so that our cost cannot hide behind a
 * wait. Short batches alternate between the vendor's own `isend` and ours with all the profiler's
 * calls, and the median of the pairs' ratios is taken, so that drift and noise cancel.
 */
#include "common/base/clock.h"
#include "tests/bench/plugin/harness.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_BYTES ((size_t)4 << 20)
#define BATCH_MESSAGES 4
#define MAX_PAIRS 4001
#define MIN_PAIRS 21
#define TIME_FOR_SIZE_NS (2 * SECOND_NS)
/* A collective's own cost is in the figure, spread over this many messages. */
#define COLLECTIVE_STEPS 128

struct bench {
    struct session session;
    const struct nccl_net_v11 *vendor;
    void *sender;
    void *receiver;
    char *from;
    char *to;
    struct ops ops;
    int step;
};

static void move(struct bench *bench, const struct nccl_net_io *io, size_t bytes)
{
    void *data = bench->to;
    void *none = NULL;
    void *receiving = NULL;
    void *sending = NULL;
    int tag = 0;
    int is_sent = 0;
    int is_received = 0;

    io->irecv(bench->receiver, 1, &data, &bytes, &tag, &none, &none, &receiving);
    io->isend(bench->sender, bench->from, bytes, tag, NULL, NULL, &sending);
    require(sending && receiving, "post a message");
    while (!is_sent || !is_received) {
        require((is_sent || !io->test(sending, &is_sent, NULL)) &&
                    (is_received || !io->test(receiving, &is_received, NULL)),
                "move a message");
    }
}

static void move_wrapped(struct bench *bench, size_t bytes)
{
    const struct session *session = &bench->session;

    if (bench->step == 0)
        bench->ops = harness_start_ops(session, bytes, COLLECTIVE_STEPS);

    void *step = harness_start_step(session, bench->ops.send, bench->step);

    move(bench, &session->net->io, bytes);
    harness_finish_step(session, step, bytes);
    bench->step = (bench->step + 1) % COLLECTIVE_STEPS;
    if (bench->step == 0) {
        session_stop_event(session, bench->ops.send);
        session_stop_event(session, bench->ops.receive);
    }
}

static double time_batch_s(struct bench *bench, size_t bytes, bool is_wrapped)
{
    const int64_t start_ns = clock_now_ns();

    for (int i = 0; i < BATCH_MESSAGES; i++) {
        if (is_wrapped)
            move_wrapped(bench, bytes);
        else
            move(bench, &bench->vendor->io, bytes);
    }
    return clock_seconds(clock_now_ns() - start_ns);
}

static int compare_ratios(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(struct bench *bench, size_t bytes)
{
    static double ratios[MAX_PAIRS];
    const int64_t end_ns = clock_now_ns() + TIME_FOR_SIZE_NS;
    double total_s[2] = {0};
    double moved_bytes = 0;
    size_t pairs = 0;

    /* Each half of a pair is one collective's worth of messages, so every pair pays for one. */
    for (; pairs < MIN_PAIRS || (pairs < MAX_PAIRS && clock_now_ns() < end_ns); pairs++) {
        double pair_s[2] = {0};

        for (int batch = 0; batch < 2 * COLLECTIVE_STEPS / BATCH_MESSAGES; batch++) {
            /* Own, wrapped, wrapped, own: neither always goes first. */
            const bool is_wrapped = (batch + 1) / 2 % 2;

            pair_s[is_wrapped] += time_batch_s(bench, bytes, is_wrapped);
        }
        harness_drain();
        ratios[pairs] = pair_s[0] / pair_s[1];
        total_s[0] += pair_s[0];
        total_s[1] += pair_s[1];
        moved_bytes += (double)bytes * COLLECTIVE_STEPS;
    }
    qsort(ratios, pairs, sizeof *ratios, compare_ratios);
    printf("%zu %.0f %.0f %.2f\n", bytes, moved_bytes / total_s[0], moved_bytes / total_s[1],
           100 * ratios[pairs / 2]);
}

int main(int count, char **words)
{
    static const size_t sizes[] = {8, 512, 8192, 65536, CHUNK_BYTES, MAX_BYTES};
    static char from[MAX_BYTES];
    static char to[MAX_BYTES];
    struct bench bench = {.from = from, .to = to};

    require(count == 2, "run without a plugin");
    harness_load(words[1], getenv("TACTUS_TRANSPORT"));
    bench.vendor = harness_find_vendor(false);
    harness_listen();
    bench.session = harness_open();
    harness_connect(&bench.session, &bench.sender, &bench.receiver);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        measure(&bench, sizes[i]);
    return 0;
}
