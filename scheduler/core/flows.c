#include "scheduler/core/flows.h"

#include "scheduler/core/connections.h"
#include "scheduler/core/nics.h"

void flows_clear(struct flows *flows)
{
    free(flows->items);
    free(flows->handles);
    free(flows->parts);
}

static bool is_placed(const struct cluster_member *member)
{
    return member && member->session && member->session->node != FABRIC_NONE;
}

static const struct cluster_member *peer_of(const struct cluster_member *member,
                                            const struct report_send *send)
{
    return map_get(&member->communicator->member_by_rank, &send->peer, sizeof send->peer);
}

static void plug_in(struct flows *flows, const struct cluster_member *member, uint32_t nic)
{
    struct fabric *fabric = flows->context->fabric;
    const struct fabric_node *host = &fabric->nodes[member->session->node];
    struct error ignored; /* the flow then has no route, which is reported */

    while (host->link_count <= nic) {
        if (!fabric_add_cable(fabric, member->session->node, flows->context->sole_switch,
                              (double)member->nic_bps, &ignored))
            return;
    }

    const uint32_t link = host->links[nic];

    /*
     * The fastest that any job has claimed, or a slow job would set the rates of all that follow.
     * Patterns that cross it already keep their speeds, which it can still carry.
     */
    if (fabric->links[link].capacity_bps < (double)member->nic_bps) {
        fabric->links[link].capacity_bps = (double)member->nic_bps;
        fabric->links[link ^ 1].capacity_bps = (double)member->nic_bps;
        journal_changed_cable(flows->journal, link);
    }
}

static size_t append(struct flows *flows, size_t count, const struct cluster_member *member,
                     enum collective_kind kind, enum flows_measure measure)
{
    const struct member_sends *sends = &member->sends[kind];
    const double goodput = measure == FLOWS_ON_THE_WIRE ? member->goodput : 1;

    if (!is_placed(member) || !ARRAY_RESERVE(flows->items, flows->capacity, count + sends->count) ||
        !ARRAY_RESERVE(flows->handles, flows->handle_capacity, count + sends->count))
        return count;
    for (size_t i = 0; i < sends->count; i++) {
        const struct report_send *send = &sends->items[i];
        const struct cluster_member *peer = peer_of(member, send);

        if (!is_placed(peer) || peer->session->node == member->session->node || send->share == 0)
            continue;

        const double share = fmin(send->share * sends->scale, MESSAGE_MAX_SHARE);
        const uint32_t from_link = nics_sending_link(member, send);
        const uint32_t to_link = nics_receiving_link(flows->context, peer, send, from_link);

        if (flows->context->sole_switch != FABRIC_NONE) {
            plug_in(flows, member, from_link);
            plug_in(flows, peer, to_link);
        }
        flows->handles[count] = connections_handle(member->session, send->connection);
        flows->items[count++] = (struct connection){.from = member->session->node,
                                                    .to = peer->session->node,
                                                    .from_nic = (uint16_t)from_link,
                                                    .to_nic = (uint16_t)to_link,
                                                    .share = share / goodput};
    }
    return count;
}

size_t flows_of_member(struct flows *flows, const struct cluster_member *member,
                       enum collective_kind kind, enum flows_measure measure)
{
    return append(flows, 0, member, kind, measure);
}

size_t flows_gather(struct flows *flows, const struct stream *stream, enum collective_kind kind,
                    enum flows_measure measure)
{
    const struct cluster_member *member;
    size_t count = 0;

    if (stream->sender)
        return flows_of_member(flows, stream->sender, kind, measure);
    LIST_FOREACH(member, &stream->communicator->members, siblings)
        count = append(flows, count, member, kind, measure);
    return count;
}

size_t flows_split(struct flows *flows, size_t count, bool gives_paths)
{
    struct steering *steering = engine_steering(flows->context->engine);
    size_t part_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (!ARRAY_RESERVE(flows->parts, flows->part_capacity, part_count + MAX_SUBFLOWS))
            return 0;
        part_count += steering_split(steering, gives_paths ? flows->handles[i] : NULL,
                                     &flows->items[i], flows->parts + part_count);
    }
    return part_count;
}

static bool check_member(const struct flows *flows, const struct cluster_member *member,
                         enum collective_kind kind, struct bypass_cause *cause)
{
    const struct member_sends *sends = &member->sends[kind];

    if (!is_placed(member))
        return true;
    if (sends->bypass != BYPASS_NONE)
        return bypass_cause_set(cause, sends->bypass, member->session->host);
    for (size_t i = 0; i < sends->count; i++) {
        const struct report_send *send = &sends->items[i];
        const struct cluster_member *peer = peer_of(member, send);

        if (!nics_check_send(flows->context, member, send, cause) ||
            (is_placed(peer) && !nics_check_rail(flows->context, member, peer, send, cause)))
            return false;
    }
    return true;
}

bool flows_check(const struct flows *flows, const struct stream *stream, enum collective_kind kind,
                 struct bypass_cause *cause)
{
    const struct cluster_member *member;

    if (stream->sender)
        return check_member(flows, stream->sender, kind, cause);
    LIST_FOREACH(member, &stream->communicator->members, siblings) {
        if (!check_member(flows, member, kind, cause))
            return false;
    }
    return true;
}
