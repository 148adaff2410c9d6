#include "plugin/observer/enqueued.h"

#include "common/base/atomic.h"
#include "common/base/random.h"

#include <stdlib.h>
#include <string.h>

/*
 * A group is an all-to-all if it both sends to and receives from this share of the other ranks.
 * Not all of them, because frameworks leave out the peers for which they have nothing.
 */
#define ALLTOALL_PEER_PERCENT 75

/* A pipeline stage has two neighbours, so with three ranks it looks like an all-to-all. */
#define MAX_NEIGHBOURS 2

/* A collective below this adds nothing to any group, so its ops need not take the lock. */
#define TINY_BYTES (16 * 1024)

enum {
    SEEN_SEND = 1,
    SEEN_RECEIVE = 2,
};

bool enqueued_reset(struct enqueued_set *set, uint32_t rank, uint32_t size)
{
    free(set->seen);
    set->seen = calloc(size, 1);
    set->rank = rank;
    set->size = size;
    set->count = 0;
    set->group = (struct p2p_group){0};
    memset(&set->numbering, 0, sizeof set->numbering);
    return set->seen != NULL;
}

static struct enqueued_collective *add_record(struct enqueued_set *set, uint32_t id,
                                              enum collective_kind kind)
{
    struct enqueued_collective *enqueued = &set->records[set->count++ % ENQUEUED_RECORDS];

    *enqueued = (struct enqueued_collective){.id = id, .kind = (uint8_t)kind};
    return enqueued;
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

union handle enqueued_add_collective(struct enqueued_set *set, struct kernel *kernel,
                                     union handle call, const struct nccl_collective_event *event,
                                     struct collective_size size, uint64_t small_bytes)
{
    const enum collective_kind kind = size.kind;
    const uint64_t bytes = size.bytes;

    if (call.any.type != HANDLE_CALL)
        numbering_note_collective_call(&set->numbering);
    if (!is_counted(call)) {
        kernel->collective_count++;
        kernel->collective_bytes += bytes;
    }
    if (bytes < TINY_BYTES || !volume_uses_net(event))
        return make_task(COLLECTIVE_KINDS, ++set->unfollowed_count, kind);
    if (kind == COLLECTIVE_KINDS)
        return (union handle){0};
    if (!kernel->collectives) {
        const uint64_t shape =
            random_mix(bytes, (uint64_t)event->root << 16 | (uint64_t)event->channels << 8 | kind);

        kernel->collectives = add_record(set, numbering_next(&set->numbering, shape), kind);
    }

    struct enqueued_collective *enqueued = kernel->collectives;

    enqueued->bytes += bytes;
    enqueued->is_small = enqueued->bytes < small_bytes;
    return make_task(kind, enqueued->id, volume_of_collective(event, size, set->size));
}

void enqueued_end_calls(struct enqueued_set *set)
{
    store_relaxed(&set->group.has_open_calls, false);
}

union handle enqueued_note_p2p_call(struct enqueued_set *set, bool is_captured)
{
    struct p2p_group *latest = &set->group;
    union handle call = {0};

    if (!load_relaxed(&latest->has_open_calls))
        latest->call_id = numbering_next_p2p(&set->numbering);
    store_relaxed(&latest->has_open_calls, true);
    call.call.type = HANDLE_CALL;
    call.call.is_captured = is_captured;
    call.call.id = latest->call_id;
    return call;
}

static uint32_t find_p2p_id(struct enqueued_set *set, union handle call)
{
    if (call.any.type != HANDLE_CALL)
        return numbering_next_p2p(&set->numbering);
    return call.call.is_captured ? numbering_next(&set->numbering, call.call.id) : call.call.id;
}

static bool is_alltoall(const struct p2p_group *group, uint32_t size)
{
    const uint64_t peers =
        group->send_peers < group->receive_peers ? group->send_peers : group->receive_peers;

    return peers > 0 && peers * 100 >= (uint64_t)(size - 1) * ALLTOALL_PEER_PERCENT;
}

/* Begins a group, unless the kernel goes on with the last one. */
static void join_group(struct enqueued_set *set, struct kernel *kernel, uint32_t id)
{
    struct p2p_group *group = &set->group;

    if (!group->enqueued || group->enqueued->id != id) {
        group->enqueued = add_record(set, id, COLLECTIVE_SENDRECV);
        group->follows_alltoall = is_alltoall(group, set->size);
        group->sends_to_self = false;
        group->send_peers = 0;
        group->receive_peers = 0;
        memset(set->seen, 0, set->size);
        kernel->collective_count++;
    }
    kernel->p2p = group->enqueued;
}

static void note_peer(struct enqueued_set *set, uint32_t peer, bool is_send)
{
    struct p2p_group *group = &set->group;
    const uint8_t direction = is_send ? SEEN_SEND : SEEN_RECEIVE;

    if (peer >= set->size || (set->seen[peer] & direction))
        return;
    set->seen[peer] |= direction;
    if (peer == set->rank)
        group->sends_to_self = true;
    else if (is_send)
        group->send_peers++;
    else
        group->receive_peers++;
}

union handle enqueued_add_p2p(struct enqueued_set *set, struct kernel *kernel, union handle call,
                              const struct nccl_p2p_event *event, uint64_t small_bytes)
{
    const bool is_send = event->function && strcmp(event->function, "Send") == 0;
    const uint64_t bytes = is_send ? volume_bytes(event->count, event->datatype) : 0;

    if (!kernel->p2p)
        join_group(set, kernel, find_p2p_id(set, call));
    note_peer(set, (uint32_t)event->peer, is_send);

    const struct p2p_group *group = &set->group;
    struct enqueued_collective *enqueued = kernel->p2p;

    kernel->collective_bytes += is_counted(call) ? 0 : bytes;
    enqueued->bytes += bytes;
    enqueued->is_small = enqueued->bytes < small_bytes;
    if (is_alltoall(group, set->size))
        enqueued->kind = COLLECTIVE_ALLTOALL;
    enqueued->is_pipeline = enqueued->kind == COLLECTIVE_SENDRECV ||
                            (set->size <= MAX_NEIGHBOURS + 1 && !group->sends_to_self);
    /*
     * What the group will turn out to be is not known yet, so the handle has a forecast for a rank
     * that relays it. An all-to-all mostly follows another, or begins with a send to oneself.
     */
    return make_task(group->follows_alltoall || group->sends_to_self ? COLLECTIVE_ALLTOALL
                                                                     : COLLECTIVE_SENDRECV,
                     enqueued->id, volume_of_p2p(event));
}

const struct enqueued_collective *enqueued_find(const struct enqueued_set *set, union handle task)
{
    for (uint64_t age = 1; age <= set->count && age <= ENQUEUED_RECORDS; age++) {
        const struct enqueued_collective *enqueued =
            &set->records[(set->count - age) % ENQUEUED_RECORDS];

        if (enqueued->id == task.task.id &&
            collective_is_p2p(enqueued->kind) == collective_is_p2p(task.task.kind))
            return enqueued;
    }
    return NULL;
}
