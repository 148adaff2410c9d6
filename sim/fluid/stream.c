#include "sim/fluid/stream.h"

#include "sim/scenario/access.h"

static bool end(void *owner, struct error *error)
{
    struct stream *stream = owner;

    stream_stop(stream);
    stream->ended_count++;
    return stream->on_end(stream->owner, error);
}

static bool move_bytes(void *owner, struct error *error)
{
    struct stream *stream = owner;
    const struct engine_transfer_info info = {
        .flow = access_flow(stream->access, stream->host),
        .bytes = (double)stream->access->bytes,
        .deadline_ns = stream->due_ns,
        .weight = stream->weight,
        .connection_count = fabric_connections(&stream->world->scenario->fabric)};

    if (stream->routed->load_count == 0)
        return end(stream, error);
    return control_start_transfer(&stream->controlled, &info, stream->routed,
                                  stream->access->is_coordinated, error);
}

bool stream_set_up(struct stream *stream)
{
    struct world *world = stream->world;

    return event_queue_add(&world->events, &stream->opening, move_bytes, stream) &&
           event_queue_add(&world->events, &stream->controlled.transmission.done, end, stream) &&
           control_add_group(world->control, &stream->controlled);
}

void stream_begin(struct stream *stream, int64_t due_ns)
{
    struct event_queue *events = &stream->world->events;

    stream->is_busy = true;
    stream->due_ns = due_ns;
    event_queue_set(events, &stream->opening, events->now_ns + access_opening_ns(stream->access));
}

double stream_part_done(const struct stream *stream)
{
    return stream->controlled.transmission.claim.routed ? control_part_done(&stream->controlled)
                                                        : 0;
}

void stream_stop(struct stream *stream)
{
    stream->is_busy = false;
    event_queue_set(&stream->world->events, &stream->opening, NEVER_NS);
    if (stream->controlled.transmission.claim.routed)
        control_stop(&stream->controlled);
}
