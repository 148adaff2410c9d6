#include "sim/fluid/standalone.h"

#include "sim/fluid/stream.h"
#include "sim/scenario/access.h"

struct standalone {
    const struct standalone_transfer *plan;
    struct stream stream;
    struct event change; /* for its start, and then for the scenario's end */
    struct transfer_result *result;
};

static void leave(struct standalone *standalone, double part_done)
{
    struct world *world = standalone->stream.world;

    standalone->result->moved_bytes = part_done * standalone->result->bytes;
    stream_stop(&standalone->stream);
    event_queue_set(&world->events, &standalone->change, NEVER_NS);
    world->unfinished_count--;
}

static bool arrive(void *owner, struct error *error)
{
    struct standalone *standalone = owner;

    (void)error;
    standalone->result->time_s =
        clock_seconds(standalone->stream.world->events.now_ns - standalone->plan->start_ns);
    leave(standalone, 1);
    return true;
}

static bool start_or_give_up(void *owner, struct error *error)
{
    struct standalone *standalone = owner;
    struct world *world = standalone->stream.world;

    (void)error;
    if (standalone->stream.is_busy) {
        leave(standalone, stream_part_done(&standalone->stream));
        return true;
    }
    stream_begin(&standalone->stream, standalone_transfer_due_ns(standalone->plan));
    event_queue_set(&world->events, &standalone->change, world->scenario->duration_ns);
    return true;
}

static bool schedule(struct world *world, size_t index, struct transfer_result *result)
{
    const struct standalone_transfer *plan = &world->scenario->transfers[index];
    struct standalone *standalone = arena_allocate(&world->arena, 1, sizeof *standalone);

    if (!standalone)
        return false;
    standalone->plan = plan;
    standalone->result = result;
    *result = transfer_result_begin(plan->name, plan->access.bytes, plan->access.by_ns);
    standalone->stream = (struct stream){.world = world,
                                         .access = &plan->access,
                                         .host = plan->host,
                                         .routed = &world->map->of_transfer[index],
                                         .job = TRANSFER_OF_NO_JOB,
                                         .on_end = arrive,
                                         .owner = standalone};
    if (!stream_set_up(&standalone->stream) ||
        !event_queue_add(&world->events, &standalone->change, start_or_give_up, standalone))
        return false;
    event_queue_set(&world->events, &standalone->change, plan->start_ns);
    world->unfinished_count++;
    return true;
}

bool standalone_transfers_schedule(struct world *world, struct transfer_result *results)
{
    const size_t count = world->scenario->transfer_count;

    if (!results)
        results = arena_allocate(&world->arena, count, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        if (!results || !schedule(world, i, &results[i]))
            return false;
    }
    return true;
}
