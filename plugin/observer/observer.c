#include "plugin/observer/observer.h"

#include "plugin/client/client.h"
#include "plugin/client/fallback.h"
#include "plugin/observer/drain.h"
#include "plugin/observer/hold.h"
#include "plugin/observer/kernel_events.h"
#include "plugin/observer/report.h"

#include <unistd.h>

static pid_t own_pid;

bool observer_attach(uint64_t communicator_id)
{
    if (!client_start("nccl", communicator_id))
        return false;
    drain_prepare();
    return true;
}

void *observer_init(uint64_t communicator_id, int rank, int ranks, int *mask)
{
    const bool has_page = observer_attach(communicator_id);
    struct communicator *communicator = NULL;
    union handle nobody = {0};

    store_relaxed(&own_pid, getpid());
    *mask = has_page ? OBSERVER_EVENTS : 0;
    if (has_page && rank >= 0 && rank < ranks)
        communicator = communicator_open(communicator_id, (uint32_t)rank, (uint32_t)ranks);
    if (communicator)
        return communicator_context(communicator).word;
    /* This context has no type, so it matches no communicator, yet it is not NULL. */
    nobody.context.id = 1;
    return nobody.word;
}

void observer_finalize(void *context)
{
    struct communicator *communicator = communicator_of_own((union handle){context});

    /* A forked child has no page, and may have inherited a lock that nobody will release. */
    if (!communicator || !client_page())
        return;
    /* Python's workers often leave by _exit(), which runs no exit handler. */
    if (communicator_close(communicator))
        fallback_flush();
}

/* With the communicator locked. Sets the op's collective, unless that is a small one. */
static struct active_collective *join_collective(struct communicator *communicator,
                                                 union handle task, bool is_relayed,
                                                 union handle *op)
{
    struct active_set *set = &communicator->active;
    const struct enqueued_collective *enqueued = enqueued_find(&communicator->enqueued, task);
    const bool is_others_p2p = is_relayed && collective_is_p2p(task.task.kind);

    /* Our thread may still be announcing it, and ranks' pipelines have nothing in common. */
    if (is_relayed && enqueued &&
        (!enqueued->is_complete ||
         (enqueued->kind == COLLECTIVE_SENDRECV && task.task.kind == COLLECTIVE_SENDRECV)))
        enqueued = NULL;
    if (enqueued && enqueued->is_small && !is_others_p2p)
        return NULL;

    struct active_collective *collective = active_find(set, task, enqueued);

    op->op.collective = HANDLE_FIELD(collective ? collective - set->entries : HANDLE_UNTRACKED,
                                     HANDLE_COLLECTIVE_BITS);
    op->op.generation =
        HANDLE_FIELD(collective ? collective->generation : 0, HANDLE_GENERATION_BITS);
    return collective;
}

static union handle make_op(enum handle_type type, const struct communicator *communicator,
                            const struct nccl_proxy_op_event *event)
{
    union handle op = {0};

    op.op.type = HANDLE_FIELD(type, 3);
    op.op.communicator = HANDLE_FIELD(communicator->index, HANDLE_COMMUNICATOR_BITS);
    op.op.collective = HANDLE_SMALL;
    if ((uint32_t)event->steps < HANDLE_IS_STEP)
        op.op.steps = HANDLE_FIELD(event->steps, HANDLE_STEP_BITS);
    return op;
}

static bool is_followed(union handle task)
{
    return task.any.type == HANDLE_TASK && task.task.kind < COLLECTIVE_KINDS;
}

static uint16_t channel_of(union handle task, const struct nccl_proxy_op_event *event)
{
    return event->channel | (collective_is_p2p(task.task.kind) ? PEER_CHANNEL_P2P : 0);
}

OFF_PATH static uint16_t add_peer(struct communicator *communicator, uint32_t rank,
                                  uint16_t channel)
{
    if (load_relaxed(&communicator->progress.shared->lacks_peers))
        return PEER_NONE;
    pthread_mutex_lock(&communicator->lock);

    const uint16_t entry = progress_add_peer(&communicator->progress, rank, channel);

    pthread_mutex_unlock(&communicator->lock);
    return entry;
}

/* The entry that counts an op's chunks. Only its first op takes the lock. */
static inline uint16_t find_peer(struct communicator *communicator, union handle task,
                                 const struct nccl_proxy_op_event *event)
{
    struct progress *progress = &communicator->progress;
    const uint16_t channel = channel_of(task, event);
    const uint16_t entry = progress_find_peer(progress, (uint32_t)event->peer, channel);

    return entry != PEER_NONE ? entry : add_peer(communicator, (uint32_t)event->peer, channel);
}

static union handle start_receive(struct communicator *communicator, union handle task,
                                  const struct nccl_proxy_op_event *event)
{
    if (!communicator || task.any.type != HANDLE_TASK)
        return (union handle){0};

    union handle op = make_op(HANDLE_RECEIVE, communicator, event);

    op.op.generation =
        HANDLE_FIELD(progress_tag_task(&communicator->progress, task), HANDLE_GENERATION_BITS);
    op.op.connection = HANDLE_FIELD(find_peer(communicator, task, event), HANDLE_CONNECTION_BITS);
    if (!is_followed(task))
        return op;
    pthread_mutex_lock(&communicator->lock);

    struct active_collective *collective = join_collective(communicator, task, false, &op);

    if (collective)
        active_add_receive(&communicator->active, collective);
    pthread_mutex_unlock(&communicator->lock);
    return op;
}

/* An active send's handle names its connection, so that has to name the peer's entry. */
static void tie_to_peer(struct communicator *communicator, const struct active_op *send,
                        uint16_t peer_entry)
{
    struct connection *connection = &communicator->active.connections.entries[send->connection];

    if (send->connection == CONNECTION_NONE) {
        if (!send->is_relayed)
            store_relaxed(&communicator->progress.shared->lacks_peers, true);
        return;
    }
    connection->is_relaying |= send->is_relayed;
    if (!send->is_relayed)
        store_relaxed(&connection->peer_entry, peer_entry);
    store_relaxed(&communicator->progress.shared->peers[connection->peer_entry].is_relaying,
                  connection->is_relaying);
}

/* With the communicator locked. */
static void add_send(struct communicator *communicator, union handle task,
                     const struct nccl_proxy_op_event *event, union handle *op)
{
    struct active_set *set = &communicator->active;
    const struct enqueued_set *enqueued_set = &communicator->enqueued;
    const bool is_relayed = observer_is_relayed(event);
    struct active_collective *collective = join_collective(communicator, task, is_relayed, op);

    if (op->op.collective == HANDLE_UNTRACKED)
        add_as_sole_writer(&communicator->throttle.slot->counters.dropped_events, 1);
    if (!collective)
        return;

    const struct active_op send = {
        .connection = connections_find(&set->connections, event, collective_is_p2p(task.task.kind)),
        .bytes = volume_of_op(task.task.volume, task.task.kind, event, enqueued_set->rank,
                              enqueued_set->size),
        .is_long = active_is_long(*op),
        .is_relayed = is_relayed,
    };

    active_add_send(set, collective, &send);
    tie_to_peer(communicator, &send, op->op.connection);
    op->op.connection = HANDLE_FIELD(send.connection, HANDLE_CONNECTION_BITS);
}

static union handle start_send(struct communicator *communicator, union handle task,
                               const struct nccl_proxy_op_event *event)
{
    const bool is_tied = communicator && task.any.type == HANDLE_TASK;

    if (!is_tied)
        communicator = communicator_of_untracked();
    if (!communicator)
        return (union handle){0};

    union handle op = make_op(HANDLE_SEND, communicator, event);

    if (!is_tied) {
        op.op.collective = HANDLE_UNTRACKED;
        return op;
    }
    op.op.generation =
        HANDLE_FIELD(progress_tag_task(&communicator->progress, task), HANDLE_GENERATION_BITS);
    if (!observer_is_relayed(event))
        op.op.connection =
            HANDLE_FIELD(find_peer(communicator, task, event), HANDLE_CONNECTION_BITS);
    if (is_followed(task)) {
        pthread_mutex_lock(&communicator->lock);
        add_send(communicator, task, event, &op);
        pthread_mutex_unlock(&communicator->lock);
    }
    return op;
}

OFF_PATH static union handle start_last_step(union handle step)
{
    step.op.is_last_step = true;
    if (step.any.type == HANDLE_SEND_STEP && active_has_place(step) && active_is_long(step))
        report_progress(step, ACTIVE_LONG_SEND_ENDING);
    return step;
}

/* NCCL starts a send's step when the GPU may fill its slot. */
static union handle start_step(union handle op, const struct nccl_proxy_step_event *event)
{
    const bool is_last = (uint64_t)(uint32_t)event->step + 1 == (uint64_t)op.op.steps;

    if (op.any.type == HANDLE_SEND) {
        op.op.type = HANDLE_SEND_STEP;
        return is_last ? start_last_step(op) : op;
    }
    if (op.any.type != HANDLE_RECEIVE)
        return (union handle){0};
    op.op.steps = HANDLE_IS_STEP;
    return is_last ? start_last_step(op) : op;
}

OFF_PATH static union handle start_other(union handle context, uint64_t type, union handle parent,
                                         const union nccl_event_details *details)
{
    if (type != NCCL_EVENT_PROXY_OP)
        return kernel_events_start(communicator_of_own(context), type, parent, details);

    const struct nccl_proxy_op_event *event = &details->proxy_op;
    /* A relayed send is counted for our own rank, because it leaves from our NIC. */
    struct communicator *communicator = observer_is_relayed(event)
                                            ? communicator_of_foreign(context)
                                            : communicator_of_own(context);

    return event->is_send ? start_send(communicator, parent, event)
                          : start_receive(communicator, parent, event);
}

void *observer_start(void *context, uint64_t type, void *parent,
                     const union nccl_event_details *details)
{
    if (type == NCCL_EVENT_PROXY_STEP)
        return start_step((union handle){parent}, &details->proxy_step).word;
    return start_other((union handle){context}, type, (union handle){parent}, details).word;
}

static inline struct page_peer *receive_peer(union handle step)
{
    const struct communicator *communicator =
        step.any.type == HANDLE_RECEIVE ? communicator_at(step.op.communicator) : NULL;

    return communicator ? &communicator->progress.shared->peers[step.op.connection] : NULL;
}

void observer_record(void *word, int state, const union nccl_state_arguments *arguments)
{
    const union handle step = {word};
    struct page_peer *peer;

    if (state == NCCL_STATE_SEND_PEER_WAIT) {
        hold_note_offer(word);
    } else if (state == NCCL_STATE_SEND_WAIT) {
        hold_note_accept(arguments);
    } else if (state == NCCL_STATE_RECEIVE_WAIT && (peer = receive_peer(step))) {
        add_as_sole_writer(&peer->posted, 1);
    } else if (state == NCCL_STATE_RECEIVE_FLUSH_WAIT && (peer = receive_peer(step))) {
        add_as_sole_writer(&peer->arrived, 1);
        if (step.op.is_last_step && active_has_place(step))
            report_progress(step, ACTIVE_LAST_STEP_RECEIVED);
    }
}

OFF_PATH static void end_receive(struct communicator *communicator, union handle step)
{
    const struct active_collective *collective = communicator_find_collective(communicator, step);

    progress_end_receive(&communicator->progress, step,
                         collective
                             ? load_relaxed(&collective->sends_first)
                             : !active_has_place(step) && (step.op.generation & TAG_SENDS_FIRST));
}

static inline void stop_receive_step(union handle step)
{
    struct communicator *communicator = communicator_at(step.op.communicator);

    if (!communicator)
        return;
    add_as_sole_writer(&communicator->progress.shared->peers[step.op.connection].consumed, 1);
    if (step.op.is_last_step)
        end_receive(communicator, step);
}

void observer_stop(void *word)
{
    const union handle handle = {word};

    if (handle.any.type == HANDLE_SEND_STEP)
        hold_note_completion(word);
    else if (handle.any.type == HANDLE_RECEIVE && handle.op.steps == HANDLE_IS_STEP)
        stop_receive_step(handle);
    else if (handle.any.type == HANDLE_RECEIVE && active_has_place(handle))
        report_progress(handle, ACTIVE_RECEIVE_STOPPED);
    else if (handle.any.type == HANDLE_SEND)
        report_progress(handle, ACTIVE_SEND_STOPPED);
    else if (handle.any.type == HANDLE_GROUP)
        kernel_events_end();
}

bool observer_is_relayed(const struct nccl_proxy_op_event *op)
{
    return op->pid != load_relaxed(&own_pid);
}
