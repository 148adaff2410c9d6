#include "testbed/emulator/kernel/p2p.h"

#include "testbed/emulator/kernel/fiber.h"
#include "testbed/emulator/kernel/pipe.h"
#include "testbed/emulator/kernel/sizes.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <string.h>

#define PART_ALIGNMENT_BYTES 4096

/* Until this release, NCCL spreads a message's parts over the channels by reversing their bits. */
#define ADJACENT_PARTS_RELEASE 22800

/* One channel's part of a send or of a receive. */
struct message {
    const struct channel *channel; /* NULL where the channel has none */
    bool is_send;
    int64_t peer;
    char *data;
    int64_t bytes;
    int64_t chunk_bytes;
    enum protocol protocol;
    bool is_registered;
};

static int64_t part_on(const struct channel *channel, const void *work)
{
    const int64_t channels = member_value(work, layout.p2p.channels); /* a power of two */
    const int64_t distance =
        (channel->number - member_value(work, layout.p2p.first_channel)) & (channels - 1);
    int64_t reversed = 0;

    if (layout.release >= ADJACENT_PARTS_RELEASE)
        return distance;
    for (int64_t bit = 1; bit < channels; bit *= 2)
        reversed = 2 * reversed + !!(distance & bit);
    return reversed;
}

/* A float of eight bits, of which the low three are the mantissa. */
static int64_t decode_size(int64_t tiny)
{
    return tiny < 8 ? tiny : (8 + tiny % 8) << (tiny / 8 - 1);
}

static struct message message_of(const struct channel *channel, const void *work, bool is_send)
{
    const struct message_layout *side = is_send ? &layout.p2p.send : &layout.p2p.receive;
    const int64_t parts = member_value(work, side->parts);
    const int64_t part = part_on(channel, work);

    if (part >= parts)
        return (struct message){0};

    const int64_t bytes = member_value(work, side->bytes);
    const int64_t part_bytes = round_up(divide_up(bytes, parts), PART_ALIGNMENT_BYTES);
    const int64_t start = smaller(part * part_bytes, bytes);
    const bool is_registered = member_value(work, side->is_registered);

    return (struct message){
        .channel = channel,
        .is_send = is_send,
        .peer = member_value(work, side->peer),
        .data = (char *)member_pointer(work, side->data) + start,
        .bytes = smaller(part_bytes, bytes - start),
        .chunk_bytes = is_registered ? MAX_NET_BYTES : decode_size(member_value(work, side->chunk)),
        .protocol = member_value(work, side->is_ll) ? PROTOCOL_LL : PROTOCOL_SIMPLE,
        .is_registered = is_registered,
    };
}

static void run_message(void *argument)
{
    const struct message *message = argument;
    struct pipe pipe =
        pipe_create(message->channel, (struct function){.protocol = message->protocol});
    int64_t done = 0;

    pipe.use.is_p2p = true;
    pipe.use.is_registered = message->is_registered;
    (message->is_send ? pipe_send_to : pipe_receive_from)(&pipe, message->peer);
    /* An empty message takes a step too. */
    do {
        pipe_move(&pipe,
                  (struct move){.receives = true,
                                .sends = true,
                                .source = message->is_send ? message->data + done : NULL,
                                .target = message->is_send ? NULL : message->data + done,
                                .bytes = smaller(message->chunk_bytes, message->bytes - done)});
        done += message->chunk_bytes;
    } while (done < message->bytes);
    pipe_drain(&pipe);
}

void p2p_run(const struct channel *channel, const char *works, size_t count)
{
    struct message(*pairs)[2] = allocate(count * sizeof *pairs);

    for (size_t i = 0; i < count; i++) {
        const char *work = works + i * member_bytes(layout.p2p.whole);
        struct message *receive = &pairs[i][0];
        struct message *send = &pairs[i][1];

        *receive = message_of(channel, work, false);
        *send = message_of(channel, work, true);
        if (send->channel && receive->channel && send->peer == channel->rank) {
            memmove(receive->data, send->data, (size_t)send->bytes);
            continue;
        }
        if (receive->channel)
            fiber_spawn(run_message, receive);
        if (send->channel)
            fiber_spawn(run_message, send);
    }
    fiber_join();
    free(pairs);
}
