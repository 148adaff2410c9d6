#include "plugin/observer/report.h"

#include "plugin/client/client.h"
#include "plugin/observer/nics.h"

/* Connections whose NICs are not known yet are left for the next report. */
static uint32_t list_sends(const struct active_set *set, const struct active_collective *collective,
                           double bytes, struct page_event events[ACTIVE_CONNECTIONS])
{
    const struct active_send *end = collective->sends + collective->state.connection_count;
    double all_weights = 0;
    uint32_t count = 0;

    for (const struct active_send *send = collective->sends; send < end; send++)
        all_weights += send->weight;
    for (const struct active_send *send = collective->sends; send < end && all_weights > 0;
         send++) {
        const struct connection *connection = &set->connections.entries[send->connection];
        const double share_bytes = bytes * send->weight / all_weights + 0.5;

        if (connection->has_nics)
            events[count++] = (struct page_event){
                .type = PAGE_SEND,
                .kind = collective->state.enqueued.kind,
                .channel = connection->channel,
                .peer = connection->peer,
                .nics = connection->nics,
                .connection = connection->steered ? steered_number(connection->steered) : 0,
                .bytes = (uint64_t)share_bytes};
    }
    return count;
}

/* The collective's size, or 0 if it is not to be reported. */
static uint64_t size_to_report(const struct active_state *state, double sent_bytes,
                               uint64_t small_bytes)
{
    const enum collective_kind kind = state->enqueued.kind;

    /* A relayed collective that our own rank may never enqueue is sized by its ops. */
    if (state->relayed_sends > 0 &&
        (kind == COLLECTIVE_SENDRECV || (!state->is_enqueued && !active_is_enqueued_by_all(kind))))
        return sent_bytes >= (double)small_bytes ? (uint64_t)sent_bytes : 0;
    return state->is_enqueued && !state->enqueued.is_small ? state->enqueued.bytes : 0;
}

/* With the communicator locked. Returns whether it published. */
static bool publish_ready(struct active_set *set, struct active_collective *collective,
                          uint64_t small_bytes, bool has_agent, int64_t now_ns)
{
    struct active_state *state = &collective->state;
    const bool is_report_due = state->is_report_due;

    state->is_report_due = false;
    store_relaxed(&collective->is_report_current, state->unknown_connections == 0);
    if (!is_report_due)
        return false;

    const double sent_bytes = active_expected_bytes(set, collective);
    struct page_event events[1 + ACTIVE_CONNECTIONS];

    events[0] = (struct page_event){
        .type = PAGE_READY,
        .kind = state->enqueued.kind,
        .bypass = (uint8_t)state->bypass,
        .is_partial =
            state->relayed_sends < state->usual_relayed_sends || state->unknown_connections > 0,
        .id = state->enqueued.id,
        .bytes = size_to_report(state, sent_bytes, small_bytes),
        .time_ns = now_ns,
    };

    const bool has_published =
        events[0].bytes > 0 && has_agent &&
        page_publish(set->slot, events, 1 + list_sends(set, collective, sent_bytes, events + 1));

    if (has_published)
        store_relaxed(&set->reported_id, state->enqueued.id);
    /* Orders apply only to a collective that the scheduler is told of. */
    state->is_reported |= has_published;
    store_relaxed(&collective->is_ordered, state->is_reported);
    return has_published;
}

OFF_PATH void report_ready(struct communicator *communicator, union handle step, const void *sender,
                           size_t chunk_bytes)
{
    struct active_set *set = &communicator->active;
    const uint16_t connection = step.op.connection;
    const int64_t now_ns = clock_now_ns();
    /* With no agent the events would only wait in the page, to mislead one that comes later. */
    const bool has_agent = client_check_agent(now_ns);
    bool has_published = false;

    pthread_mutex_lock(&communicator->lock);

    struct active_collective *collective = communicator_find_collective(communicator, step);

    if (collective && collective->is_open) {
        if (connection != CONNECTION_NONE && !set->connections.entries[connection].has_nics)
            active_note_nics(set, connection, nics_of_sender(sender));
        if ((!sender || chunk_bytes > PAGE_MAX_PACED_BYTES) &&
            collective->state.bypass == BYPASS_NONE) {
            collective->state.bypass = sender ? BYPASS_REGISTERED : BYPASS_NOT_INTERCEPTED;
            collective->state.is_report_due = true;
        }
        has_published = publish_ready(
            set, collective, client_small_bytes(communicator->throttle.page), has_agent, now_ns);
    }
    pthread_mutex_unlock(&communicator->lock);
    if (has_published)
        client_ring();
}

/* Closes the collective, with the communicator locked. Returns whether it published. */
static bool publish_done(struct active_set *set, struct active_collective *collective)
{
    const struct active_state *state = &collective->state;
    const struct page_event done = {.type = PAGE_DONE,
                                    .kind = state->enqueued.kind,
                                    .id = state->enqueued.id,
                                    .bytes = active_sent_bytes(collective),
                                    .time_ns = state->is_reported ? clock_now_ns() : 0};
    const bool has_published = state->is_reported && page_publish(set->slot, &done, 1);

    active_close(set, collective);
    return has_published;
}

/* `latest` has ended its sends, which may end earlier collectives as well as itself. */
static bool publish_all_done(struct active_set *set, struct active_collective *latest)
{
    bool has_published = false;

    for (struct active_collective *each = set->entries; each < set->entries + set->used; each++) {
        if (active_is_overtaken(each, latest))
            has_published |= publish_done(set, each);
    }
    if (active_is_done(latest))
        has_published |= publish_done(set, latest);
    return has_published;
}

OFF_PATH void report_progress(union handle handle, enum active_event event)
{
    struct communicator *communicator = communicator_at(handle.op.communicator);

    if (!communicator)
        return;
    if (!communicator_find_collective(communicator, handle)) {
        /* The agent may have gone back to sleep since the collective was counted. */
        client_ring_if_asleep(communicator->throttle.page);
        return;
    }
    pthread_mutex_lock(&communicator->lock);

    struct active_set *set = &communicator->active;
    struct active_collective *collective = communicator_find_collective(communicator, handle);
    const bool has_published = collective && collective->is_open &&
                               active_count(set, collective, event) &&
                               publish_all_done(set, collective);

    pthread_mutex_unlock(&communicator->lock);
    if (has_published)
        client_ring();
}
