#include "plugin/observer/launch.h"

#include "common/base/random.h"
#include "plugin/observer/volume.h"

#include <stdlib.h>
#include <string.h>

/*
 * A group is an all-to-all if it both sends to and receives from this share of the other ranks.
 * Not all of them, because frameworks leave out the peers for which they have nothing.
 */
#define ALLTOALL_PEER_PERCENT 75

/* Of a pipeline's stage. With no more ranks than those, it too exchanges with all. */
#define MAX_NEIGHBOURS 2

/* A collective below this adds nothing to any group, so its ops can be spared the lock. */
#define TINY_BYTES (16 * 1024)

enum {
    SEEN_SEND = 1,
    SEEN_RECEIVE = 2,
};

bool launches_reset(struct launches *launches, uint32_t rank, uint32_t size)
{
    free(launches->seen);
    launches->seen = calloc(size, 1);
    launches->rank = rank;
    launches->size = size;
    launches->count = 0;
    launches->group = (struct p2p_group){0};
    memset(&launches->numbering, 0, sizeof launches->numbering);
    return launches->seen != NULL;
}

static struct launch *add_launch(struct launches *launches, uint32_t id, enum collective_kind kind)
{
    struct launch *launch = &launches->records[launches->count++ % LAUNCH_RECORDS];

    *launch = (struct launch){.id = id, .kind = (uint8_t)kind};
    return launch;
}

static union handle make_task(enum collective_kind kind, uint32_t id, uint32_t volume)
{
    union handle handle = {0};

    handle.task.type = HANDLE_TASK;
    handle.task.kind = HANDLE_FIELD(kind, 3);
    handle.task.id = HANDLE_FIELD(id, HANDLE_ID_BITS);
    handle.task.volume = HANDLE_FIELD(volume, HANDLE_VOLUME_BITS);
    return handle;
}

static bool is_counted(union handle call)
{
    return call.any.type == HANDLE_CALL && call.call.is_counted;
}

union handle launches_add_collective(struct launches *launches, struct kernel *kernel,
                                     union handle call, const struct nccl_collective_event *event,
                                     uint64_t small_bytes)
{
    const uint64_t bytes = volume_collective_bytes(event, launches->size);
    enum collective_kind kind;

    if (call.any.type != HANDLE_CALL)
        numbering_note_collective_call(&launches->numbering);
    if (!is_counted(call)) {
        kernel->collective_count++;
        kernel->collective_bytes += bytes;
    }
    if (bytes < TINY_BYTES || !volume_uses_net(event))
        return make_task(COLLECTIVE_KINDS, 0, 0);
    if (!volume_find_kind(event->function, &kind))
        return (union handle){0};
    if (!kernel->collectives) {
        const uint64_t shape =
            random_mix(bytes, (uint64_t)event->root << 16 | (uint64_t)event->channels << 8 | kind);

        kernel->collectives =
            add_launch(launches, numbering_next(&launches->numbering, shape), kind);
    }

    struct launch *launch = kernel->collectives;

    launch->bytes += bytes;
    launch->is_small = launch->bytes < small_bytes;
    return make_task(kind, launch->id, volume_of_collective(event, kind, launches->size));
}

void launches_end_calls(struct launches *launches)
{
    launches->group.has_open_calls = false;
}

union handle launches_note_p2p_call(struct launches *launches, bool is_captured)
{
    struct p2p_group *latest = &launches->group;
    union handle call = {0};

    if (!latest->has_open_calls)
        latest->call_id = numbering_next_p2p(&launches->numbering);
    latest->has_open_calls = true;
    call.call.type = HANDLE_CALL;
    call.call.is_captured = is_captured;
    call.call.id = latest->call_id;
    return call;
}

static uint32_t find_p2p_id(struct launches *launches, union handle call)
{
    if (call.any.type != HANDLE_CALL)
        return numbering_next_p2p(&launches->numbering);
    return call.call.is_captured ? numbering_next(&launches->numbering, call.call.id)
                                 : call.call.id;
}

static bool is_alltoall(const struct p2p_group *group, uint32_t size)
{
    const uint64_t peers =
        group->send_peers < group->receive_peers ? group->send_peers : group->receive_peers;

    return peers > 0 && peers * 100 >= (uint64_t)(size - 1) * ALLTOALL_PEER_PERCENT;
}

/* Begins a group, unless the kernel goes on with the last one. */
static void join_group(struct launches *launches, struct kernel *kernel, uint32_t id)
{
    struct p2p_group *group = &launches->group;

    if (!group->launch || group->launch->id != id) {
        group->launch = add_launch(launches, id, COLLECTIVE_SENDRECV);
        group->follows_alltoall = is_alltoall(group, launches->size);
        group->sends_to_self = false;
        group->send_peers = 0;
        group->receive_peers = 0;
        memset(launches->seen, 0, launches->size);
        kernel->collective_count++;
    }
    kernel->p2p = group->launch;
}

static void note_peer(struct launches *launches, uint32_t peer, bool is_send)
{
    struct p2p_group *group = &launches->group;
    const uint8_t direction = is_send ? SEEN_SEND : SEEN_RECEIVE;

    if (peer >= launches->size || (launches->seen[peer] & direction))
        return;
    launches->seen[peer] |= direction;
    if (peer == launches->rank)
        group->sends_to_self = true;
    else if (is_send)
        group->send_peers++;
    else
        group->receive_peers++;
}

union handle launches_add_p2p(struct launches *launches, struct kernel *kernel, union handle call,
                              const struct nccl_p2p_event *event, uint64_t small_bytes)
{
    const bool is_send = event->function && strcmp(event->function, "Send") == 0;
    const uint64_t bytes = is_send ? volume_bytes(event->count, event->datatype) : 0;

    if (!kernel->p2p)
        join_group(launches, kernel, find_p2p_id(launches, call));
    note_peer(launches, (uint32_t)event->peer, is_send);

    const struct p2p_group *group = &launches->group;
    struct launch *launch = kernel->p2p;

    kernel->collective_bytes += is_counted(call) ? 0 : bytes;
    launch->bytes += bytes;
    launch->is_small = launch->bytes < small_bytes;
    if (is_alltoall(group, launches->size))
        launch->kind = COLLECTIVE_ALLTOALL;
    launch->is_pipeline = launch->kind == COLLECTIVE_SENDRECV ||
                          (launches->size <= MAX_NEIGHBOURS + 1 && !group->sends_to_self);
    /*
     * What the group will turn out to be is not known yet, so the handle has a forecast for a rank
     * that relays it. An all-to-all mostly follows another, or begins with a send to oneself.
     */
    return make_task(group->follows_alltoall || group->sends_to_self ? COLLECTIVE_ALLTOALL
                                                                     : COLLECTIVE_SENDRECV,
                     launch->id, volume_of_p2p(event));
}

const struct launch *launches_find(const struct launches *launches, union handle task)
{
    for (uint64_t age = 1; age <= launches->count && age <= LAUNCH_RECORDS; age++) {
        const struct launch *launch = &launches->records[(launches->count - age) % LAUNCH_RECORDS];

        if (launch->id == task.task.id &&
            collective_is_p2p(launch->kind) == collective_is_p2p(task.task.kind))
            return launch;
    }
    return NULL;
}
