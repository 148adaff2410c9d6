#include "testbed/emulator/kernel/pipe.h"

#include "testbed/emulator/kernel/fiber.h"
#include "testbed/emulator/kernel/sizes.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <string.h>

/* NCCL cuts a chunk at multiples of so many elements, and not below this part of a slice's room. */
#define SLICE_ELEMENTS 16
#define MIN_SLICE_DIVISOR 32

struct slice {
    const struct pipe *pipe;
    int from_count;
    int to_count;
    const char *source;
    char *target;
    int64_t bytes;
};

struct pipe pipe_create(const struct channel *channel, struct function function)
{
    return (struct pipe){
        .channel = channel,
        .function = function,
        .use = {.protocol = function.protocol, .slices_per_chunk = 1, .steps_per_slice = 1},
    };
}

void pipe_receive_from(struct pipe *pipe, int64_t peer)
{
    if (peer >= 0)
        pipe->from[pipe->from_count++] = connection_from(pipe->channel, peer, pipe->use);
}

void pipe_send_to(struct pipe *pipe, int64_t peer)
{
    if (peer >= 0)
        pipe->to[pipe->to_count++] = connection_to(pipe->channel, peer, pipe->use);
}

static bool can_move(const void *argument)
{
    const struct slice *slice = argument;
    bool can = true;

    for (int i = 0; i < slice->to_count && can; i++)
        can = connection_can_send(&slice->pipe->to[i]);
    for (int i = 0; i < slice->from_count && can; i++)
        can = connection_can_receive(&slice->pipe->from[i], slice->bytes);
    return can;
}

/* `room` is used only if the slice must be unpacked. */
static const char *received_data(const struct slice *slice, const struct connection *from,
                                 char *room)
{
    if (from->is_direct)
        return slice->target;
    if (from->use.protocol == PROTOCOL_SIMPLE)
        return connection_slot(from);
    protocol_unpack(from->use.protocol, room, connection_slot(from), slice->bytes);
    return room;
}

static void move_slice(const struct slice *slice)
{
    const struct pipe *pipe = slice->pipe;
    const size_t bytes = (size_t)slice->bytes;
    const bool needs_room =
        slice->from_count > 0 && (!slice->target || pipe->use.protocol != PROTOCOL_SIMPLE);
    char *room = needs_room ? allocate(2 * bytes) : NULL;
    char *sum = slice->target ? slice->target : room;
    const char *value = slice->source;

    for (int i = 0; i < slice->from_count; i++) {
        const char *data = received_data(slice, &pipe->from[i], value && room ? room + bytes : sum);

        if (value)
            function_reduce(&pipe->function, sum, value, data, slice->bytes);
        value = value ? sum : data;
    }
    if (slice->target && value && value != slice->target)
        memcpy(slice->target, value, bytes);
    for (int i = 0; i < slice->to_count; i++)
        connection_send(&pipe->to[i], value, slice->bytes);
    for (int i = 0; i < slice->from_count; i++)
        connection_release(&pipe->from[i]);
    free(room);
}

static int64_t slice_bytes(const struct pipe *pipe, int64_t chunk_bytes)
{
    const int *buffer_bytes = member_address(pipe->channel->comm, layout.comm.buffer_bytes);
    const int64_t room_bytes =
        buffer_bytes[PROTOCOL_SIMPLE] / CONNECTION_SLOTS * pipe->use.steps_per_slice;
    const int64_t even_bytes = round_up(divide_up(chunk_bytes, pipe->use.slices_per_chunk),
                                        SLICE_ELEMENTS * function_element_bytes(&pipe->function));

    return larger(even_bytes, room_bytes / MIN_SLICE_DIVISOR);
}

void pipe_move(const struct pipe *pipe, struct move move)
{
    const int64_t bytes = larger(move.bytes, 0);
    const int64_t each_bytes = slice_bytes(pipe, bytes);

    /* The proxy expects every slice, even an empty one. */
    for (int64_t i = 0; i < pipe->use.slices_per_chunk; i++) {
        const int64_t start = smaller(i * each_bytes, bytes);
        const struct slice slice = {
            .pipe = pipe,
            .from_count = move.receives ? pipe->from_count : 0,
            .to_count = move.sends ? pipe->to_count : 0,
            .source = move.source ? move.source + start : NULL,
            .target = move.target ? move.target + start : NULL,
            .bytes = smaller(each_bytes, bytes - start),
        };

        if (fiber_is_aborted() || !fiber_wait(can_move, &slice))
            return;
        move_slice(&slice);
    }
}

static bool is_drained(const void *connection)
{
    return connection_is_drained(connection);
}

void pipe_drain(const struct pipe *pipe)
{
    for (int i = 0; i < pipe->to_count; i++)
        fiber_wait(is_drained, &pipe->to[i]);
}
