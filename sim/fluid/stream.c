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
    const struct bulk_transfer transfer = {stream->job, stream->access, stream->host,
                                           stream->routed, stream->due_ns};

    if (stream->routed->load_count == 0)
        return end(stream, error);
    return control_start_transfer(&stream->controlled, &transfer, error);
}

bool stream_set_up(struct stream *stream)
{
    struct world *world = stream->world;

    return event_queue_add(&world->events, &stream->opening, move_bytes, stream) &&
           event_queue_add(&world->events, &stream->controlled.transmission.done, end, stream) &&
           control_add(&world->control, &stream->controlled);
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
