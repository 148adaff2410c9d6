#include "sim/fluid/standalone.h"

#include "common/base/array.h"
#include "sim/fluid/stream.h"
#include "sim/scenario/access.h"

#include <stdlib.h>

struct standalone {
    const struct standalone_transfer *plan;
    struct stream stream;
    struct event change; /* for its start, and then for the scenario's end */
    struct transfer_result result;
};

struct standalone_transfers {
    struct standalone *each;
    size_t count;
};

static void leave(struct standalone *standalone, double part_done)
{
    struct world *world = standalone->stream.world;

    standalone->result.moved_bytes = part_done * standalone->result.bytes;
    stream_stop(&standalone->stream);
    event_queue_set(&world->events, &standalone->change, NEVER_NS);
    world->unfinished_count--;
}

static bool arrive(void *owner, struct error *error)
{
    struct standalone *standalone = owner;

    (void)error;
    standalone->result.time_s =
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

static bool schedule(struct standalone *standalone, struct world *world, size_t index)
{
    const struct standalone_transfer *plan = &world->scenario->transfers[index];

    standalone->plan = plan;
    standalone->result = transfer_result_begin(plan->name, plan->access.bytes, plan->access.by_ns);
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

struct standalone_transfers *standalone_transfers_create(struct world *world)
{
    struct standalone_transfers *transfers = malloc(sizeof *transfers);

    if (!transfers)
        return NULL;
    transfers->count = world->scenario->transfer_count;
    transfers->each = array_create(transfers->count, sizeof *transfers->each);

    bool ok = transfers->each;

    for (size_t i = 0; ok && i < transfers->count; i++)
        ok = schedule(&transfers->each[i], world, i);
    if (ok)
        return transfers;
    standalone_transfers_destroy(transfers);
    return NULL;
}

void standalone_transfers_destroy(struct standalone_transfers *transfers)
{
    if (transfers)
        free(transfers->each);
    free(transfers);
}

void standalone_transfers_measure(const struct standalone_transfers *transfers,
                                  struct transfer_result *results)
{
    for (size_t i = 0; i < transfers->count; i++)
        results[i] = transfers->each[i].result;
}
