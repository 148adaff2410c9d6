#include "scheduler/core/transfers.h"

#include "common/gate/gate.h"
#include "model/topology/host_names.h"
#include "scheduler/recording/journal.h"

/* A route may yet appear: without a fabric file, a link's speed is unknown until a job uses it. */
#define RETRY_NS (100 * MILLISECOND_NS)

static double wire_bytes(uint64_t payload_bytes)
{
    return (double)payload_bytes / TRANSFER_GOODPUT;
}

void transfers_withdraw(struct cluster *cluster, struct cluster_member *member)
{
    struct cluster_transfer *transfer = member->transfer;

    if (!transfer || !transfer->handle)
        return;
    engine_transfer_progress(cluster->engine, transfer->handle,
                             wire_bytes(member->totals.sent_bytes), cluster->now_ns);
    engine_remove_transfer(cluster->engine, transfer->handle, cluster->now_ns);
    transfer->handle = NULL;
    if (member->own_stream.order.speed != ORDER_FREE)
        cluster_touch_session(cluster, member->session);
    member->own_stream.order.speed = ORDER_FREE;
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
static bool find_flow(const struct cluster *cluster, const struct session *session,
                      const struct report_transfer *report, struct connection *flow,
                      struct error *error)
{
    const struct fabric *fabric = cluster->fabric;
    uint32_t peer;
    struct error why_unknown;
    const bool is_known = fabric_find_host(fabric, report->peer, &peer, &why_unknown);
    uint32_t port = 0;

    if (session->node == FABRIC_NONE)
        return error_set(error, "its host %s is not in the fabric", session->host);
    if (!has_known_link(fabric, session->node))
        return error_set(error, "the speed of the link of %s is unknown", session->host);
    if (cluster->sole_switch != FABRIC_NONE && !has_known_link(fabric, peer)) {
        peer = cluster->sole_switch;
        /* Every cable ends there, so its ports are in the order of the cables. */
        port = fabric->nodes[session->node].links[0] / 2;
    } else if (!is_known) {
        return error_set(error, "its peer %s is not a host of the fabric: %s", report->peer,
                         why_unknown.text);
    }
    if (port > UINT16_MAX)
        return error_set(error, "a cluster of this size needs a fabric file");
    *flow =
        report->is_write
            ? (struct connection){.from = session->node, .to = peer, .to_nic = (uint16_t)port}
            : (struct connection){.from = peer, .to = session->node, .from_nic = (uint16_t)port};
    return true;
}

static void admit(struct cluster *cluster, struct cluster_member *member,
                  const struct report_transfer *report)
{
    const struct cluster_job *job = member->communicator->job;
    struct cluster_transfer *transfer = member->transfer;
    struct engine_transfer_info info = {
        .owner = &member->own_stream,
        .bytes = wire_bytes(report->size_bytes),
        .done_bytes = wire_bytes(member->totals.sent_bytes),
        .deadline_ns = report->has_deadline ? cluster->now_ns + report->left_ns : NEVER_NS,
        .weight = job->weight,
    };
    struct error error = {""};

    if (find_flow(cluster, member->session, report, &info.flow, &error))
        transfer->handle = engine_add_transfer(cluster->engine, &info, cluster->now_ns, &error);
    transfer->size_bytes = report->size_bytes;
    transfer->obstacle = error;
    transfer->retry_ns = transfer->handle ? 0 : cluster->now_ns + RETRY_NS;
}

/* Why the engine must not count on it, or NULL. A limit is no reason: it obeys the lower rate. */
static const char *find_obstacle(const struct cluster *cluster, const struct cluster_member *member,
                                 const struct report_transfer *report)
{
    const char *in_mode = settings_obstacle(&cluster->settings, &member->communicator->job->key);

    if (in_mode)
        return in_mode;
    if (member->session->is_released)
        return "its host has released it";
    return report->is_stalled ? "has a transfer that is not moving" : NULL;
}

void transfers_note(struct cluster *cluster, struct cluster_member *member,
                    const struct report_transfer *report)
{
    if (!member->transfer && member->communicator->size == 1)
        member->transfer = calloc(1, sizeof *member->transfer);
    if (!member->transfer)
        return;

    struct cluster_transfer *transfer = member->transfer;
    const char *obstacle = find_obstacle(cluster, member, report);

    journal_transfer(cluster, member, report);
    if (obstacle || report->size_bytes != transfer->size_bytes)
        transfers_withdraw(cluster, member);
    if (obstacle)
        error_format(&transfer->obstacle, "%s", obstacle);
    else if (transfer->handle)
        engine_transfer_progress(cluster->engine, transfer->handle,
                                 wire_bytes(member->totals.sent_bytes), cluster->now_ns);
    else if (cluster->now_ns >= transfer->retry_ns)
        admit(cluster, member, report);
}

struct member_order transfers_order(const struct cluster_member *member)
{
    const struct engine_transfer *handle = member->transfer->handle;
    struct member_order order = {.member = member->id, .reporting = REPORTING_FULL};

    if (!handle || member->communicator->job->mode != MODE_ACTIVE)
        return order;

    /* Infinite, and so free, for ORDER_FREE and for a transfer that crosses no link. */
    const double bps = 8 * TRANSFER_GOODPUT *
                       fmax(member->own_stream.order.speed, ORDER_FLOOR_SPEED) *
                       engine_transfer_solo_bytes_per_s(handle);

    order.standing_bps = bps < (double)INT64_MAX ? (uint64_t)ceil(bps) : GATE_FREE;
    return order;
}

static const char *left_alone_because(const struct cluster_transfer *transfer)
{
    const char *text = transfer->handle ? bypass_sentence(engine_transfer_bypass(transfer->handle))
                                        : transfer->obstacle.text;

    return *text ? text : NULL;
}

bool transfers_make_up(const struct cluster_job *job, const char **reason)
{
    const struct communicator *communicator;
    const struct cluster_member *member;

    *reason = NULL;
    MAP_FOR_EACH(communicator, &job->communicators) {
        LIST_FOREACH(member, &communicator->members, siblings) {
            if (member->session && !member->transfer)
                return false;
            if (member->session && !*reason)
                *reason = left_alone_because(member->transfer);
        }
    }
    return true;
}
