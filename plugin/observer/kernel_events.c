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

/* With the communicator locked. */
static void count(const struct communicator *communicator, uint32_t collectives, uint64_t bytes)
{
    struct page_counters *counters = &communicator->throttle.slot->counters;

    add_as_sole_writer(&counters->collective_bytes, bytes);
    add_as_sole_writer(&counters->collectives, collectives);
}

static void call_agent(const struct throttle *throttle)
{
    client_check_agent(clock_coarse_ns());
    client_ring_if_asleep(throttle->page);
}

OFF_PATH static void end_kernel(struct announcement *announcement)
{
    const struct announcement ended = *announcement;
    struct communicator *communicator = ended.communicator;
    bool is_large = false;

    *announcement = (struct announcement){0};
    if (!communicator || load_relaxed(&communicator->id_bits) == 0)
        return;
    if (ended.kernel.collectives || ended.kernel.p2p) {
        pthread_mutex_lock(&communicator->lock);
        is_large |= complete(communicator, ended.kernel.collectives);
        is_large |= complete(communicator, ended.kernel.p2p);
        pthread_mutex_unlock(&communicator->lock);
    }
    call_agent(&communicator->throttle);
    /*
     * Waiting here slows the job to its limit, and holds no chunk: the proxy has the ops already.
     */
    if (is_large)
        throttle_await_overdraft(&communicator->throttle, ended.overdraft_ends_ns);
}

OFF_PATH void kernel_events_end(void)
{
    end_kernel(&current);
}

/* From NCCL 2.29.2, the application's call is as a rule the only event of a broadcast. */
static union handle start_collective_call(struct communicator *communicator,
                                          const struct nccl_collective_call_event *event)
{
    struct throttle *throttle = &communicator->throttle;
    const struct collective_size size =
        volume_size(event->function, event->count, event->datatype, communicator->enqueued.size);
    union handle call = {0};

    call.call.type = HANDLE_CALL;
    call.call.is_counted = !event->is_captured && size.kind == COLLECTIVE_BROADCAST;
    /* These need no lock, because NCCL takes a communicator's calls from one thread at a time. */
    numbering_note_collective_call(&communicator->enqueued.numbering);
    if (!event->is_captured)
        progress_note_launch(&communicator->progress, size.kind, size.bytes);
    if (!call.call.is_counted)
        return call;
    pthread_mutex_lock(&communicator->lock);
    count(communicator, 1, size.bytes);
    pthread_mutex_unlock(&communicator->lock);
    call_agent(throttle);
    if (size.bytes >= client_small_ring_bytes(throttle->page, throttle->slot))
        throttle_await_overdraft(throttle, throttle_overdraft_ends_ns());
    return call;
}

static union handle start_kernel(struct communicator *communicator)
{
    struct announcement *announcement = THREAD_ADDRESS(current);
    union handle handle = communicator_context(communicator);

    /* The last kernel's stop event may have been lost. */
    if (announcement->communicator)
        end_kernel(announcement);
    announcement->communicator = communicator;
    announcement->overdraft_ends_ns = throttle_overdraft_ends_ns();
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
        count(communicator, 0, volume_bytes(event->count, event->datatype));
    return call;
}

static union handle start_collective(struct communicator *communicator, struct kernel *kernel,
                                     union handle call, const struct nccl_collective_event *event)
{
    const struct throttle *throttle = &communicator->throttle;
    const struct collective_size size =
        volume_size(event->function, event->count, event->datatype, communicator->enqueued.size);

    if (call.any.type != HANDLE_CALL) {
        progress_note_sequence(&communicator->progress, size.kind, event->sequence);
        progress_note_launch(&communicator->progress, size.kind, size.bytes);
    }
    return enqueued_add_collective(&communicator->enqueued, kernel, call, event, size,
                                   client_small_ring_bytes(throttle->page, throttle->slot));
}

static union handle start_p2p(struct communicator *communicator, struct kernel *kernel,
                              union handle call, const struct nccl_p2p_event *event)
{
    const bool is_replay = call.any.type == HANDLE_CALL && call.call.is_captured;

    if (!is_replay && (uint32_t)event->peer != communicator->enqueued.rank)
        progress_note_p2p(&communicator->progress, (uint32_t)event->peer,
                          event->function && strcmp(event->function, "Send") == 0);
    return enqueued_add_p2p(&communicator->enqueued, kernel, call, event,
                            client_small_bytes(communicator->throttle.page));
}

/* With the communicator locked, as are the three above. */
static union handle start_part(struct communicator *communicator, uint64_t type,
                               union handle parent, const union nccl_event_details *details)
{
    struct announcement *announcement = THREAD_ADDRESS(current);
    struct kernel *kernel = &announcement->kernel;

    if (type == NCCL_EVENT_P2P_API)
        return start_p2p_call(communicator, &details->p2p_call);
    if (announcement->communicator != communicator)
        return (union handle){0};

    const union handle task =
        type == NCCL_EVENT_COLLECTIVE
            ? start_collective(communicator, kernel, parent, &details->collective)
            : start_p2p(communicator, kernel, parent, &details->p2p);

    count(communicator, kernel->collective_count, kernel->collective_bytes);
    kernel->collective_count = 0;
    kernel->collective_bytes = 0;
    return task;
}

union handle kernel_events_start(struct communicator *communicator, uint64_t type,
                                 union handle parent, const union nccl_event_details *details)
{
    const uint64_t parts = NCCL_EVENT_P2P_API | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P;

    if (communicator && type == NCCL_EVENT_GROUP)
        return start_kernel(communicator);
    if (communicator && type == NCCL_EVENT_COLLECTIVE_API)
        return start_collective_call(communicator, &details->collective_call);
    if (communicator && type == NCCL_EVENT_KERNEL_LAUNCH)
        enqueued_end_calls(&communicator->enqueued);
    if (!communicator || !(type & parts))
        return (union handle){0};
    pthread_mutex_lock(&communicator->lock);

    const union handle handle = start_part(communicator, type, parent, details);

    pthread_mutex_unlock(&communicator->lock);
    return handle;
}
