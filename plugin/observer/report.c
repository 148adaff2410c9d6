#include "plugin/observer/report.h"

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
            events[count++] = (struct page_event){.type = PAGE_SEND,
                                                  .kind = collective->state.enqueued.kind,
                                                  .channel = connection->channel,
                                                  .peer = connection->peer,
                                                  .nics = connection->nics,
                                                  .bytes = (uint64_t)share_bytes};
    }
    return count;
}

/* The collective's size, or 0 if it is not to be reported. */
static uint64_t size_to_report(const struct active_state *state, double sent_bytes,
                               uint64_t small_bytes)
{
    const enum collective_kind kind = state->enqueued.kind;

    /* What we relay is sized by its ops where no launch of ours speaks for it, or may ever do. */
    if (state->relayed_sends > 0 &&
        (kind == COLLECTIVE_SENDRECV || (!state->is_enqueued && !active_is_enqueued_by_all(kind))))
        return sent_bytes >= (double)small_bytes ? (uint64_t)sent_bytes : 0;
    return state->is_enqueued && !state->enqueued.is_small ? state->enqueued.bytes : 0;
}

bool report_collective(struct active_set *set, struct active_collective *collective,
                       uint64_t small_bytes, bool has_agent, int64_t now_ns)
{
    struct active_state *state = &collective->state;
    const bool owes_report = state->owes_report;

    state->owes_report = false;
    store_relaxed(&collective->is_report_current, state->unknown_connections == 0);
    if (!owes_report)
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
    /* A standing order is for a collective that the scheduler is about to hear of. */
    state->is_reported |= has_published;
    store_relaxed(&collective->is_ordered, state->is_reported);
    return has_published;
}
