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
};

/* Fills `send` in place, because returning a struct that was just written stalls the processor. */
static inline void take_offer(struct send *send, const void *sender, size_t bytes)
{
    union handle step = {offered_step};
    struct communicator *communicator =
        step.any.type == HANDLE_SEND_STEP ? communicator_at(step.op.communicator) : NULL;

    offered_step = NULL;
    if (!communicator) {
        step.op.collective = HANDLE_UNTRACKED;
        *send = (struct send){communicator_of_untracked(), NULL, step};
        return;
    }
    *send = (struct send){communicator, communicator_find_collective(communicator, step), step};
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

static inline void count(const struct send *send, size_t bytes, bool can_be_paced)
{
    struct communicator *communicator = send->communicator;

    fetch_and_add(&communicator->throttle.slot->counters.sent_bytes, bytes);
    if (!throttle_is_open(&communicator->throttle))
        charge(send, bytes, can_be_paced);
    if (send->collective) {
        fetch_and_add(&send->collective->sent_bytes, bytes);
        if (send->step.op.is_last_step)
            fetch_and_add(&send->collective->last_steps_sent, 1);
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

PER_CHUNK OFF_PATH enum nccl_result hold_or_send(void *sender, void *data, size_t size, int tag,
                                                 void *memory, void *profiler_handle,
                                                 void **request, nccl_isend *transport_isend)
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

void hold_note_completion(void *step_handle)
{
    const union handle step = {step_handle};
    const struct communicator *communicator =
        step.op.connection != CONNECTION_NONE ? communicator_at(step.op.communicator) : NULL;
    struct steered *steered = communicator ? steered_of(communicator, step) : NULL;

    if (steered)
        send_meter_complete(&steered->steps);
}

void hold_note_offer(void *step_handle)
{
    offered_step = step_handle;
}

OFF_PATH static void count_unintercepted(size_t bytes)
{
    static bool has_warned;
    struct send send;

    take_offer(&send, NULL, bytes);
    if (!send.communicator)
        return;
    if (!load_relaxed(&has_warned) && !fetch_and_store(&has_warned, true))
        logger_warn("sends do not pass through the plugin, so the job is observed but not paced; "
                    "`tactus doctor` says why");
    count(&send, bytes, false);
}

void hold_note_accept(size_t bytes)
{
    /* Otherwise our `isend` has taken the step, and counted it. */
    if (offered_step)
        count_unintercepted(bytes);
}
