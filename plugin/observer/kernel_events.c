#include "plugin/observer/kernel_events.h"

#include "plugin/client/client.h"
#include "plugin/observer/volume.h"

#include <string.h>

/* Two threads may announce a communicator's kernels at once: the application's, and CUDA's. */
static _Thread_local struct announcement {
    struct communicator *communicator;
    struct kernel kernel;
    int64_t overdraft_ends_ns; /* as it stood before this kernel could send */
} current;

/* Returns whether the collective is a large one. */
static bool complete(struct communicator *communicator, struct enqueued_collective *enqueued)
{
    if (!enqueued)
        return false;
    enqueued->is_complete = true;
    active_note_enqueued(&communicator->active, enqueued);
    return !enqueued->is_small;
}

static void count(struct throttle *throttle, uint32_t collectives, uint64_t bytes)
{
    fetch_and_add(&throttle->slot->counters.collective_bytes, bytes);
    fetch_and_add(&throttle->slot->counters.collectives, collectives);
    client_check_agent(clock_now_ns());
    client_ring_if_asleep(throttle->page);
}

void kernel_events_end(void)
{
    const struct announcement ended = current;
    struct communicator *communicator = ended.communicator;
    bool is_large = false;

    current = (struct announcement){0};
    if (!communicator || load_relaxed(&communicator->id_bits) == 0)
        return;
    if (ended.kernel.collectives || ended.kernel.p2p) {
        pthread_mutex_lock(&communicator->lock);
        is_large |= complete(communicator, ended.kernel.collectives);
        is_large |= complete(communicator, ended.kernel.p2p);
        pthread_mutex_unlock(&communicator->lock);
    }
    count(&communicator->throttle, ended.kernel.collective_count, ended.kernel.collective_bytes);
    /*
     * Waiting here slows the job to its limit, and holds no chunk: the proxy has the ops already.
     */
    if (is_large)
        throttle_await_overdraft(&communicator->throttle, ended.overdraft_ends_ns);
}

/* From NCCL 2.29.2, the application's call is as a rule the only event of a broadcast. */
static union handle start_collective_call(struct communicator *communicator,
                                          const struct nccl_collective_call_event *event)
{
    struct throttle *throttle = &communicator->throttle;
    union handle call = {0};
    enum collective_kind kind;

    pthread_mutex_lock(&communicator->lock);
    numbering_note_collective_call(&communicator->enqueued.numbering);
    pthread_mutex_unlock(&communicator->lock);
    call.call.type = HANDLE_CALL;
    if (event->is_captured || !volume_find_kind(event->function, &kind) ||
        kind != COLLECTIVE_BROADCAST)
        return call;

    const uint64_t bytes = volume_bytes(event->count, event->datatype);

    count(throttle, 1, bytes);
    if (bytes >= client_small_ring_bytes(throttle->page, throttle->slot))
        throttle_await_overdraft(throttle, throttle_overdraft_ends_ns());
    call.call.is_counted = true;
    return call;
}

static union handle start_kernel(struct communicator *communicator)
{
    union handle handle = communicator_context(communicator);

    /* The last kernel's stop event may have been lost. */
    kernel_events_end();
    current.communicator = communicator;
    current.overdraft_ends_ns = throttle_overdraft_ends_ns();
    handle.context.type = HANDLE_GROUP;
    return handle;
}

/* An all-to-all is announced as a send and then a receive for each rank, all under its name. */
static bool is_send(const struct nccl_p2p_call_event *event)
{
    static _Thread_local unsigned alltoall_calls;

    if (event->function && strcmp(event->function, "AlltoAll") == 0)
        return alltoall_calls++ % 2 == 0;
    return event->function && strcmp(event->function, "Send") == 0;
}

/* Only calls add up to the whole buffer, because NCCL drops a send to oneself that is in place. */
static union handle start_p2p_call(struct communicator *communicator,
                                   const struct nccl_p2p_call_event *event)
{
    union handle call = enqueued_note_p2p_call(&communicator->enqueued, event->is_captured);

    call.call.is_counted = !event->is_captured && is_send(event);
    if (call.call.is_counted)
        fetch_and_add(&communicator->throttle.slot->counters.collective_bytes,
                      volume_bytes(event->count, event->datatype));
    return call;
}

/* With the communicator locked. */
static union handle start_part(struct communicator *communicator, uint64_t type,
                               union handle parent, const union nccl_event_details *details)
{
    struct enqueued_set *enqueued_set = &communicator->enqueued;
    const struct throttle *throttle = &communicator->throttle;

    if (type == NCCL_EVENT_KERNEL_LAUNCH) {
        enqueued_end_calls(enqueued_set);
        return (union handle){0};
    }
    if (type == NCCL_EVENT_P2P_API)
        return start_p2p_call(communicator, &details->p2p_call);
    if (current.communicator != communicator)
        return (union handle){0};
    if (type == NCCL_EVENT_COLLECTIVE)
        return enqueued_add_collective(enqueued_set, &current.kernel, parent, &details->collective,
                                       client_small_ring_bytes(throttle->page, throttle->slot));
    return enqueued_add_p2p(enqueued_set, &current.kernel, parent, &details->p2p,
                            client_small_bytes(throttle->page));
}

union handle kernel_events_start(struct communicator *communicator, uint64_t type,
                                 union handle parent, const union nccl_event_details *details)
{
    const uint64_t parts =
        NCCL_EVENT_P2P_API | NCCL_EVENT_KERNEL_LAUNCH | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P;

    if (communicator && type == NCCL_EVENT_GROUP)
        return start_kernel(communicator);
    if (communicator && type == NCCL_EVENT_COLLECTIVE_API)
        return start_collective_call(communicator, &details->collective_call);
    if (!communicator || !(type & parts))
        return (union handle){0};
    pthread_mutex_lock(&communicator->lock);

    const union handle handle = start_part(communicator, type, parent, details);

    pthread_mutex_unlock(&communicator->lock);
    return handle;
}
