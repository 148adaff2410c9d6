/* The collectives of a ring. Each sends the chunks that NCCL's kernel does, in the same order. */
#include "testbed/emulator/kernel/algorithms.h"
#include "testbed/emulator/kernel/pipe.h"
#include "testbed/emulator/kernel/sizes.h"

/* The last round of an all-reduce is cut evenly, at multiples of this. */
#define PIECE_ALIGNMENT_BYTES 16

/* The rank so many places after ours. */
static int64_t rank_after(const struct channel *channel, int64_t places)
{
    const int *ring = member_pointer(channel->state, layout.channel.ring);

    return ring[places % channel->ranks];
}

static void join_ring(struct pipe *pipe)
{
    pipe_receive_from(pipe, channel_value(pipe->channel, layout.channel.previous));
    pipe_send_to(pipe, channel_value(pipe->channel, layout.channel.next));
}

/* Each round takes a chunk for every rank round the ring twice: to sum it, and to spread it. */
static void all_reduce(const struct share *share, const struct pipe *pipe)
{
    const int64_t ranks = share->channel->ranks;
    const int64_t position = channel_value(share->channel, layout.channel.position);
    const int64_t hops = 2 * ranks - 1;

    for (int64_t done = 0; done < share->bytes; done += ranks * share->chunk_bytes) {
        const int64_t even_bytes =
            round_up(divide_up(share->bytes - done, ranks), PIECE_ALIGNMENT_BYTES);
        const int64_t piece_bytes = smaller(share->chunk_bytes, even_bytes);

        for (int64_t hop = 0; hop < hops; hop++) {
            const int64_t start = done + (position + hops - hop) % ranks * piece_bytes;
            /* With a registered buffer, partial sums too pass through the output. */
            const bool keeps = hop >= ranks - 1 || (hop > 0 && share->is_registered);

            pipe_move(pipe, (struct move){.receives = hop > 0,
                                          .sends = hop < hops - 1,
                                          .source = hop < ranks ? share->input + start : NULL,
                                          .target = keeps ? share->output + start : NULL,
                                          .bytes = smaller(piece_bytes, share->bytes - start)});
        }
    }
}

static void all_gather(const struct share *share, const struct pipe *pipe, int64_t start,
                       int64_t bytes)
{
    const int64_t ranks = share->channel->ranks;

    for (int64_t hop = 0; hop < ranks; hop++) {
        const int64_t owner = rank_after(share->channel, ranks - hop);

        pipe_move(pipe, (struct move){.receives = hop > 0,
                                      .sends = hop < ranks - 1,
                                      .source = hop == 0 ? share->input + start : NULL,
                                      .target = share->output + owner * share->rank_bytes + start,
                                      .bytes = bytes});
    }
}

static void reduce_scatter(const struct share *share, const struct pipe *pipe, int64_t start,
                           int64_t bytes)
{
    const int64_t ranks = share->channel->ranks;

    for (int64_t hop = 0; hop < ranks; hop++) {
        const int64_t owner = rank_after(share->channel, ranks - 1 - hop);

        pipe_move(pipe, (struct move){.receives = hop > 0,
                                      .sends = hop < ranks - 1,
                                      .source = share->input + owner * share->rank_bytes + start,
                                      .target = hop == ranks - 1 ? share->output + start : NULL,
                                      .bytes = bytes});
    }
}

static void broadcast(const struct share *share, const struct pipe *pipe, int64_t start,
                      int64_t bytes)
{
    const bool is_root = share->channel->rank == share->root;

    pipe_move(pipe, (struct move){.receives = !is_root,
                                  .sends = rank_after(share->channel, 1) != share->root,
                                  .source = is_root ? share->input + start : NULL,
                                  .target = share->output + start,
                                  .bytes = bytes});
}

static void reduce(const struct share *share, const struct pipe *pipe, int64_t start, int64_t bytes)
{
    const struct channel *channel = share->channel;
    const bool is_root = channel->rank == share->root;

    pipe_move(pipe,
              (struct move){.receives = rank_after(channel, channel->ranks - 1) != share->root,
                            .sends = !is_root,
                            .source = share->input + start,
                            .target = is_root ? share->output + start : NULL,
                            .bytes = bytes});
}

void ring_run(const struct share *share)
{
    static void (*const move_chunk[])(const struct share *, const struct pipe *, int64_t,
                                      int64_t) = {
        [ALL_GATHER] = all_gather,
        [REDUCE_SCATTER] = reduce_scatter,
        [BROADCAST] = broadcast,
        [REDUCE] = reduce,
    };
    const enum kind kind = share->function.kind;
    /* The NICs then do it all, and NCCL gives them each part whole. */
    const bool is_offloaded = kind == ALL_GATHER && share->is_registered && share->is_alone_on_host;
    const int64_t chunk_bytes = is_offloaded ? MAX_NET_BYTES : share->chunk_bytes;
    struct pipe pipe = pipe_create(share->channel, share->function);

    pipe.use.is_registered = share->is_registered;
    if (pipe.use.protocol == PROTOCOL_SIMPLE && kind != BROADCAST && kind != REDUCE &&
        !is_offloaded)
        pipe.use.slices_per_chunk = pipe.use.steps_per_slice = 2;
    join_ring(&pipe);
    if (kind == ALL_REDUCE) {
        all_reduce(share, &pipe);
    } else {
        for (int64_t done = 0; done < share->bytes; done += chunk_bytes)
            move_chunk[kind](share, &pipe, done, smaller(chunk_bytes, share->bytes - done));
    }
    pipe_drain(&pipe);
}

/* Returns whether the broadcast had so many chunks. */
static bool move_broadcast_chunk(const struct pipe *pipe, const void *work, int64_t chunk)
{
    const int64_t depth = member_value(work, layout.broadcast.depth);
    const int64_t chunk_bytes = member_value(work, layout.broadcast.chunk_bytes);
    const int64_t left_bytes = member_value(work, layout.broadcast.bytes) - chunk * chunk_bytes;
    const int64_t start = member_value(work, layout.broadcast.done_bytes) + chunk * chunk_bytes;
    const char *input = member_pointer(work, layout.broadcast.input);
    char *output = member_pointer(work, layout.broadcast.output);

    if (left_bytes <= 0)
        return false;
    pipe_move(pipe, (struct move){.receives = depth > 0,
                                  .sends = depth < pipe->channel->ranks - 1,
                                  .source = depth == 0 ? input + start : NULL,
                                  .target = output + start,
                                  .bytes = smaller(chunk_bytes, left_bytes)});
    return true;
}

void ring_run_broadcasts(const struct channel *channel, struct function function, const char *works,
                         size_t count)
{
    struct pipe pipe = pipe_create(channel, function);
    bool has_moved = true;

    join_ring(&pipe);
    for (int64_t chunk = 0; has_moved; chunk++) {
        has_moved = false;
        for (size_t i = 0; i < count; i++)
            has_moved |= move_broadcast_chunk(
                &pipe, works + i * member_bytes(layout.broadcast.whole), chunk);
    }
}
