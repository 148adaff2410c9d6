#include "plugin/observer/hold.h"

#include "plugin/client/client.h"
#include "plugin/nccl/logger.h"
#include "plugin/observer/drain.h"
#include "plugin/observer/report.h"

/* The step that NCCL has offered on this thread, until our `isend` takes it. */
static _Thread_local void *offered_step;

struct send {
    struct communicator *communicator;    /* NULL if the process is uncoordinated */
    struct active_collective *collective; /* NULL for a small or untracked send */
    union handle step;
    struct page_peer *peer; /* where there is a communicator */
};

OFF_PATH static void take_untracked_offer(struct send *send)
{
    static struct page_peer nobody;

    *send = (struct send){communicator_of_untracked(), NULL, {0}, &nobody};
    send->step.op.collective = HANDLE_UNTRACKED;
}

/* Fills `send` in place, because returning a struct that was just written stalls the processor. */
static inline void take_offer(struct send *send, const void *sender, size_t bytes)
{
    const union handle step = {offered_step};
    struct communicator *communicator =
        step.any.type == HANDLE_SEND_STEP ? communicator_at(step.op.communicator) : NULL;

    offered_step = NULL;
    if (!communicator) {
        take_untracked_offer(send);
        return;
    }
    *send = (struct send){communicator, communicator_find_collective(communicator, step), step,
                          communicator_send_peer(communicator, step)};
    progress_note_offer(&communicator->progress, send->peer, step);
    if (send->collective &&
        (!load_relaxed(&send->collective->is_report_current) || bytes > PAGE_MAX_PACED_BYTES))
        report_ready(communicator, step, sender, bytes);
}

static struct throttle_send pacing_of(const struct send *send)
{
    if (send->collective && load_relaxed(&send->collective->is_ordered))
        return (struct throttle_send){THROTTLE_ORDERED,
                                      load_relaxed(&send->communicator->active.reported_id)};
    return (struct throttle_send){
        send->step.op.collective == HANDLE_SMALL ? THROTTLE_NEVER_HELD : THROTTLE_LIMITED, 0};
}

/*
 * No event tells when an untracked send's kernel ends, so as a rule it is not held. But in a
 * process without our profiler every send is untracked, and a limit must still apply. There the
 * exit handler (drain.h) lets the last chunks leave.
 */
static bool is_safe_to_hold(const struct send *send)
{
    if (send->communicator->index == COMMUNICATOR_UNTRACKED)
        return !communicator_is_any_open();
    return active_blocks_gpu(&send->communicator->active);
}

OFF_PATH static bool is_held(const struct send *send, size_t bytes)
{
    struct throttle *throttle = &send->communicator->throttle;

    if (bytes > PAGE_MAX_PACED_BYTES || drain_has_begun() || !is_safe_to_hold(send)) {
        throttle_end_hold(throttle);
        return false;
    }

    const int64_t again_ns = throttle_ask_gates(throttle, pacing_of(send));

    if (again_ns != 0)
        drain_note_hold(again_ns, send->collective != NULL);
    return again_ns != 0;
}

OFF_PATH static void charge(const struct send *send, size_t bytes, bool can_be_paced)
{
    struct throttle *throttle = &send->communicator->throttle;

    drain_note_pacing();
    if (!can_be_paced) {
        throttle_waive(throttle, pacing_of(send));
        return;
    }

    const int64_t repaid_ns = throttle_charge_gates(throttle, pacing_of(send), bytes);

    if (send->step.op.collective != HANDLE_SMALL && !is_safe_to_hold(send) &&
        !(send->collective && load_relaxed(&send->collective->has_blocked)))
        throttle_note_overdraft(repaid_ns);
}

/* Untracked sends have no collective at whose start to look for the agent, so each chunk looks. */
OFF_PATH static void note_untracked_chunk(struct communicator *untracked)
{
    client_check_agent(clock_now_ns());
    client_ring_if_asleep(untracked->throttle.page);
}

OFF_PATH static void count_shared_bytes(const struct send *send, size_t bytes)
{
    fetch_and_add(&send->communicator->throttle.slot->counters.shared_sent_bytes, bytes);
    if (send->collective)
        fetch_and_add(&send->collective->shared_sent_bytes, bytes);
}

static inline bool is_sole_sender(struct communicator *communicator)
{
    const void *thread = &offered_step;
    const void *sender = load_relaxed(&communicator->sole_sender);

    return sender == thread ||
           (!sender && compare_and_swap(&communicator->sole_sender, &sender, thread));
}

static inline void count_bytes(const struct send *send, size_t bytes)
{
    if (!is_sole_sender(send->communicator)) {
        count_shared_bytes(send, bytes);
        return;
    }
    add_as_sole_writer(&send->communicator->throttle.slot->counters.sent_bytes, bytes);
    if (send->collective)
        add_as_sole_writer(&send->collective->sent_bytes, bytes);
}

static inline void count(const struct send *send, size_t bytes, bool can_be_paced)
{
    struct communicator *communicator = send->communicator;

    count_bytes(send, bytes);
    progress_note_accept(send->peer, send->step);
    if (!throttle_is_open(&communicator->throttle))
        charge(send, bytes, can_be_paced);
    if (send->collective && send->step.op.is_last_step) {
        fetch_and_add(&send->collective->last_steps_sent, 1);
        progress_begin_tail(send->peer, bytes);
    } else if (communicator->index == COMMUNICATOR_UNTRACKED) {
        note_untracked_chunk(communicator);
    }
}

static inline struct steered *steered_of(const struct communicator *communicator, union handle step)
{
    return load_relaxed(&communicator->active.connections.entries[step.op.connection].steered);
}

/* NULL but for a large collective's chunk on a connection that can be steered. */
static inline struct steered *find_steered(const struct send *send, const void *sender)
{
    struct steered *steered = send->collective ? steered_of(send->communicator, send->step) : NULL;

    return steered && load_relaxed(&steered->owner) == sender ? steered : NULL;
}

PER_CHUNK OFF_PATH static enum nccl_result hold_or_send_any(void *sender, void *data, size_t size,
                                                            int tag, void *memory,
                                                            void *profiler_handle, void **request,
                                                            nccl_isend *transport_isend)
{
    struct send send;

    take_offer(&send, sender, size);
    if (send.communicator && !throttle_is_idle(&send.communicator->throttle) &&
        is_held(&send, size)) {
        *request = NULL;
        return NCCL_SUCCESS;
    }

    struct steered *steered = find_steered(&send, sender);

    if (steered)
        steered_before_chunk(steered);

    const enum nccl_result result =
        transport_isend(sender, data, size, tag, memory, profiler_handle, request);

    if (result != NCCL_SUCCESS || !*request || !send.communicator)
        return result;
    count(&send, size, size <= PAGE_MAX_PACED_BYTES);
    if (steered)
        steered_after_chunk(steered, size, send.step.op.is_last_step);
    return result;
}

/*
 * Nearly every chunk is in the middle of a large collective that nothing paces or steers. For those
 * this does what hold_or_send_any() would, in half the time.
 */
PER_CHUNK OFF_PATH enum nccl_result hold_or_send(void *sender, void *data, size_t size, int tag,
                                                 void *memory, void *profiler_handle,
                                                 void **request, nccl_isend *transport_isend)
{
    void **offer = THREAD_ADDRESS(offered_step);
    const union handle step = {*offer};
    struct communicator *communicator = communicator_at(step.op.communicator);
    struct active_collective *collective = step.any.type == HANDLE_SEND_STEP && communicator
                                               ? communicator_find_collective(communicator, step)
                                               : NULL;
    struct page_peer *peer = collective ? communicator_send_peer(communicator, step) : NULL;

    if (!collective || !progress_is_within_op(peer, step) ||
        !load_relaxed(&collective->is_report_current) || size > PAGE_MAX_PACED_BYTES ||
        steered_of(communicator, step) || load_relaxed(&communicator->sole_sender) != offer ||
        !throttle_is_idle(&communicator->throttle))
        return hold_or_send_any(sender, data, size, tag, memory, profiler_handle, request,
                                transport_isend);
    *offer = NULL;
    progress_count_offer(peer);

    const enum nccl_result result =
        transport_isend(sender, data, size, tag, memory, profiler_handle, request);

    if (result != NCCL_SUCCESS || !*request)
        return result;
    store_relaxed(&peer->send_state, SEND_BETWEEN_CHUNKS);
    add_as_sole_writer(&communicator->throttle.slot->counters.sent_bytes, size);
    add_as_sole_writer(&collective->sent_bytes, size);
    return result;
}

OFF_PATH static void complete(const struct communicator *communicator, struct page_peer *peer,
                              union handle step)
{
    struct steered *steered = active_has_place(step) ? steered_of(communicator, step) : NULL;

    if (steered)
        send_meter_complete(&steered->steps);
    if (!step.op.is_last_step)
        return;
    progress_end_tail(peer);
    if (active_has_place(step))
        report_progress(step, ACTIVE_LAST_STEP_STOPPED);
}

void hold_note_completion(void *step_handle)
{
    const union handle step = {step_handle};
    struct communicator *communicator = communicator_at(step.op.communicator);

    if (!communicator)
        return;

    struct page_peer *peer = communicator_send_peer(communicator, step);

    add_as_sole_writer(&peer->completed, 1);
    if (step.op.is_last_step || steered_of(communicator, step))
        complete(communicator, peer, step);
}

void hold_note_offer(void *step_handle)
{
    offered_step = step_handle;
}

OFF_PATH static void count_unintercepted(const union nccl_state_arguments *arguments)
{
    static bool has_warned;
    const size_t bytes = arguments ? arguments->transfer_bytes : 0;
    struct send send;

    take_offer(&send, NULL, bytes);
    if (!send.communicator)
        return;
    if (!load_relaxed(&has_warned) && !fetch_and_store(&has_warned, true))
        logger_warn("sends do not pass through the plugin, so the job is observed but not paced; "
                    "`tactus doctor` says why");
    count(&send, bytes, false);
}

void hold_note_accept(const union nccl_state_arguments *arguments)
{
    /* Otherwise our `isend` has taken the step, and counted it. */
    if (offered_step)
        count_unintercepted(arguments);
}
