#include "scheduler/core/transfers.h"

#include "model/topology/host_names.h"

/* A route may yet appear: without a fabric file, a link's speed is unknown until a job uses it. */
#define RETRY_NS (100 * MILLISECOND_NS)

static double wire_bytes(uint64_t payload_bytes)
{
    return (double)payload_bytes / TRANSFER_GOODPUT;
}

static void tell_progress(const struct scheduler_context *context, const struct stream *stream)
{
    engine_transfer_progress(context->engine, stream->transfer->handle,
                             wire_bytes(stream->sender->totals.sent_bytes), context->now_ns);
}

void transfers_withdraw(struct scheduler_context *context, struct stream *stream)
{
    if (!stream->transfer->handle)
        return;
    tell_progress(context, stream);
    engine_remove_transfer(context->engine, stream->transfer->handle, context->now_ns);
    stream->transfer->handle = NULL;
    if (stream->order.speed != ORDER_FREE)
        context_touch_session(context, stream->sender->session);
    stream->order.speed = stream->order.standing_speed = ORDER_FREE;
}

static bool has_known_link(const struct fabric *fabric, uint32_t node)
{
    return node != FABRIC_NONE && fabric->nodes[node].is_host &&
           fabric->nodes[node].link_count > 0 &&
           fabric->links[fabric->nodes[node].links[0]].capacity_bps > 0;
}

/*
 * Nobody says which NIC a file system uses, so it is taken to be the first. Without a fabric file,
 * nothing is known of a storage server's link either, so the flow ends at the switch.
 */
static bool find_flow(const struct scheduler_context *context, const struct session *session,
                      struct stream_transfer *transfer, struct connection *flow)
{
    const struct fabric *fabric = context->fabric;
    struct bypass_cause *bypass = &transfer->bypass;
    uint32_t peer;
    const bool is_known = fabric_find_host(fabric, transfer->peer, &peer, &bypass->error);
    uint32_t port = 0;

    if (session->node == FABRIC_NONE)
        return bypass_cause_set(bypass, BYPASS_HOST_NOT_IN_FABRIC, session->host);
    if (!has_known_link(fabric, session->node))
        return bypass_cause_set(bypass, BYPASS_LINK_SPEED_UNKNOWN, session->host);
    if (context->sole_switch != FABRIC_NONE && !has_known_link(fabric, peer)) {
        peer = context->sole_switch;
        /* Every cable ends there, so its ports are in the order of the cables. */
        port = fabric->nodes[session->node].links[0] / 2;
    } else if (!is_known) {
        return bypass_cause_set(bypass, BYPASS_PEER_NOT_IN_FABRIC, transfer->peer);
    }
    if (port > UINT16_MAX)
        return bypass_cause_set(bypass, BYPASS_NEEDS_FABRIC_FILE, "");
    *flow =
        transfer->is_write
            ? (struct connection){.from = session->node, .to = peer, .to_nic = (uint16_t)port}
            : (struct connection){.from = peer, .to = session->node, .from_nic = (uint16_t)port};
    return true;
}

static void admit(const struct scheduler_context *context, struct stream *stream)
{
    struct stream_transfer *transfer = stream->transfer;
    struct engine_transfer_info info = {
        .owner = stream,
        .bytes = wire_bytes(transfer->size_bytes),
        .done_bytes = wire_bytes(stream->sender->totals.sent_bytes),
        .deadline_ns = transfer->deadline_ns,
        .weight = stream->job->weight,
        .job = stream->job->handle,
        .is_write = transfer->is_write,
    };

    if (find_flow(context, stream->sender->session, transfer, &info.flow)) {
        transfer->handle =
            engine_add_transfer(context->engine, &info, context->now_ns, &transfer->bypass.error);
        transfer->bypass.reason = transfer->handle ? BYPASS_NONE : BYPASS_NO_ROUTE;
    }
    transfer->told_size_bytes = transfer->size_bytes;
    transfer->retry_ns = transfer->handle ? 0 : context->now_ns + RETRY_NS;
}

/* Why the engine must not count on the transfer. A limit is no reason: it obeys the lower rate. */
static enum bypass_reason find_bypass(const struct stream *stream)
{
    if (stream->job->mode_bypass != BYPASS_NONE)
        return stream->job->mode_bypass;
    if (stream->sender->session->is_released)
        return BYPASS_HOST_RELEASED;
    return stream->running_count == 0 ? BYPASS_TRANSFER_STALLED : BYPASS_NONE;
}

void transfers_settle(struct scheduler_context *context, struct stream *stream)
{
    struct stream_transfer *transfer = stream->transfer;
    const enum bypass_reason reason = find_bypass(stream);

    if (reason != BYPASS_NONE || transfer->size_bytes != transfer->told_size_bytes)
        transfers_withdraw(context, stream);
    if (reason != BYPASS_NONE)
        bypass_cause_set(&transfer->bypass, reason, stream->sender->session->host);
    else if (transfer->handle)
        tell_progress(context, stream);
    else if (context->now_ns >= transfer->retry_ns)
        admit(context, stream);
}

double transfers_solo_bps(const struct stream_transfer *transfer)
{
    return transfer->handle
               ? 8 * TRANSFER_GOODPUT * engine_transfer_solo_bytes_per_s(transfer->handle)
               : 0;
}

struct bypass_cause transfers_bypass(const struct cluster_job *job)
{
    const struct cluster_member *member;

    MAP_FOR_EACH(member, &job->transfers) {
        const struct stream_transfer *transfer = member->own_stream.transfer;

        if (transfer->handle && engine_transfer_bypass(transfer->handle) != BYPASS_NONE)
            return (struct bypass_cause){.reason = engine_transfer_bypass(transfer->handle)};
        if (member->session && transfer->bypass.reason != BYPASS_NONE)
            return transfer->bypass;
    }
    return (struct bypass_cause){.reason = BYPASS_NONE};
}
