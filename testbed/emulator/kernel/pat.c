/*
 * NCCL's parallel aggregated trees, played as Bruck's exchange: in each round a rank trades with
 * the ranks a power of two away. Each peer gets the steps and bytes that NCCL's kernel would give
 * it, which the proxy counts on, but round by round, where that kernel interleaves them.
 */
#include "testbed/emulator/kernel/algorithms.h"
#include "testbed/emulator/kernel/pipe.h"
#include "testbed/emulator/kernel/sizes.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <string.h>

struct exchange {
    const struct share *share;
    bool gathers;
    int64_t span;     /* the ranks, rounded up to a power of two */
    int64_t per_step; /* how many small parts share a step */
    int64_t stride;   /* how far apart those parts are, at least */

    int64_t part_bytes; /* in the current chunk */
    char *parts;        /* part i is that of the rank i after ours */
    char *bundle;
};

static struct exchange plan(const struct share *share)
{
    const int64_t ranks = share->channel->ranks;
    struct exchange exchange = {
        .share = share, .gathers = share->function.kind == ALL_GATHER, .span = 1, .per_step = 1};

    while (exchange.span < ranks)
        exchange.span *= 2;
    while (2 * exchange.per_step * share->bytes <= share->chunk_bytes &&
           exchange.per_step < ranks / 2)
        exchange.per_step *= 2;

    /* An all-gather fills its steps from as many parts as all the slots together can hold. */
    int64_t together = exchange.per_step;

    while (exchange.gathers && together < CONNECTION_SLOTS * exchange.per_step &&
           together < ranks / 2)
        together *= 2;
    exchange.stride = exchange.span / together;
    return exchange;
}

static char *part(const struct exchange *exchange, int64_t index)
{
    return exchange->parts + index * exchange->part_bytes;
}

/* An all-gather learns parts `first`, `first + stride` and so on; a reduce-scatter sheds them. */
static void trade_step(const struct exchange *exchange, const struct pipe *pipe, int64_t gap,
                       int64_t first, int64_t stride)
{
    const int64_t bytes = exchange->part_bytes;
    const int64_t count =
        smaller(exchange->per_step, divide_up(pipe->channel->ranks - first, stride));
    char *bundle = exchange->bundle;

    for (int64_t i = 0; i < count; i++)
        memcpy(bundle + i * bytes,
               part(exchange, first + i * stride - (exchange->gathers ? gap : 0)), (size_t)bytes);
    pipe_move(pipe, (struct move){.sends = true, .source = bundle, .bytes = count * bytes});
    pipe_move(pipe, (struct move){.receives = true, .target = bundle, .bytes = count * bytes});
    for (int64_t i = 0; i < count; i++) {
        char *kept = part(exchange, first + i * stride - (exchange->gathers ? 0 : gap));

        if (exchange->gathers)
            memcpy(kept, bundle + i * bytes, (size_t)bytes);
        else
            function_reduce(&pipe->function, kept, kept, bundle + i * bytes, bytes);
    }
}

/* Trades the parts at odd multiples of the gap. */
static void trade_round(const struct exchange *exchange, int64_t gap)
{
    const struct channel *channel = exchange->share->channel;
    const int64_t ahead = (channel->rank + gap) % channel->ranks;
    const int64_t behind = (channel->rank - gap + channel->ranks) % channel->ranks;
    const int64_t stride = larger(2 * gap, exchange->stride);
    struct pipe pipe = pipe_create(channel, exchange->share->function);

    pipe_receive_from(&pipe, exchange->gathers ? ahead : behind);
    pipe_send_to(&pipe, exchange->gathers ? behind : ahead);
    for (int64_t series = gap; series < stride; series += 2 * gap) {
        for (int64_t first = series; first < channel->ranks; first += stride * exchange->per_step)
            trade_step(exchange, &pipe, gap, first, stride);
    }
}

static int64_t offset_of_part(const struct share *share, int64_t index)
{
    return (share->channel->rank + index) % share->channel->ranks * share->rank_bytes;
}

static void gather_chunk(const struct exchange *exchange, int64_t start)
{
    const struct share *share = exchange->share;
    const size_t bytes = (size_t)exchange->part_bytes;

    memcpy(part(exchange, 0), share->input + start, bytes);
    for (int64_t gap = exchange->span / 2; gap > 0; gap /= 2)
        trade_round(exchange, gap);
    for (int64_t i = 0; i < share->channel->ranks; i++)
        memcpy(share->output + offset_of_part(share, i) + start, part(exchange, i), bytes);
}

static void scatter_chunk(const struct exchange *exchange, int64_t start)
{
    const struct share *share = exchange->share;
    const size_t bytes = (size_t)exchange->part_bytes;

    for (int64_t i = 0; i < share->channel->ranks; i++)
        memcpy(part(exchange, i), share->input + offset_of_part(share, i) + start, bytes);
    for (int64_t gap = 1; gap < exchange->span; gap *= 2)
        trade_round(exchange, gap);
    memcpy(share->output + start, part(exchange, 0), bytes);
}

void pat_run(const struct share *share)
{
    struct exchange exchange = plan(share);

    if (!share->is_alone_on_host)
        give_up("PAT with several ranks on a host is not emulated; set NCCL_PAT_ENABLE=0");
    exchange.parts = allocate((size_t)(share->channel->ranks * share->chunk_bytes));
    exchange.bundle = allocate((size_t)share->chunk_bytes);
    for (int64_t done = 0; done < share->bytes; done += share->chunk_bytes) {
        exchange.part_bytes = smaller(share->chunk_bytes, share->bytes - done);
        (exchange.gathers ? gather_chunk : scatter_chunk)(&exchange, done);
    }
    free(exchange.parts);
    free(exchange.bundle);
}
