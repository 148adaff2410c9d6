#include "plugin/transport/verbs/endpoint.h"

#include "common/base/clock.h"
#include "plugin/transport/verbs/gid.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Room for a completion of every work request of both queue pairs, as after a failure. */
#define COMPLETION_DEPTH (4 * MAX_SENDS)
#define COMPLETIONS_AT_ONCE 16

/* The line is looked at this often. After it ends, the last packets get as long again to land. */
#define WATCH_INTERVAL_NS (500 * MILLISECOND_NS)

#define PACKET_NUMBER_MASK 0xffffff

/* Of a probe's work request. Every other write's is the address of its send. */
#define PROBE_ID 0

/* On pages of its own, because registered pages may be hidden from a forked child. */
static bool open_mailbox(struct verbs_endpoint *endpoint)
{
    const struct verbs_port *port = endpoint->port;
    const size_t bytes = sizeof *endpoint->mailbox;
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return verbs_fail(&endpoint->fault, "map memory", errno);
    endpoint->mailbox = pages;
    endpoint->mailbox_region = port->ibv.reg_mr(port->domain, pages, bytes, IBV_ACCESS_LOCAL_WRITE);
    return endpoint->mailbox_region || verbs_fail(&endpoint->fault, "register memory", errno);
}

struct verbs_address verbs_endpoint_address(const struct verbs_endpoint *endpoint,
                                            const struct verbs_queue_pair *pair)
{
    struct verbs_address address = endpoint->own.address;

    address.queue_pair = pair->handle->qp_num;
    /* Unlikely to match a late packet for an earlier queue pair of the same number. */
    address.first_packet = (uint32_t)clock_now_ns() & PACKET_NUMBER_MASK;
    return address;
}

static bool find_address(struct verbs_endpoint *endpoint)
{
    const struct verbs_port *port = endpoint->port;
    struct verbs_address *address = &endpoint->own.address;
    struct error error;
    struct gid gid;

    if (!gid_choose(port, &gid, &error)) {
        fault_raise(&endpoint->fault, NCCL_SYSTEM_ERROR, "%s", error.text);
        return false;
    }
    endpoint->gid_index = gid.index;
    address->gid = gid.value;
    *address = verbs_endpoint_address(endpoint, &endpoint->queue_pair);
    address->lid = port->attributes.lid;
    address->link_layer = port->attributes.link_layer;
    address->mtu = (uint8_t)port->attributes.active_mtu;
    return true;
}

bool verbs_endpoint_open(struct verbs_endpoint *endpoint, struct verbs_port *port,
                         const struct line *line, const char *direction, uint32_t send_depth,
                         uint32_t receive_depth)
{
    memset(endpoint, 0, sizeof *endpoint);
    endpoint->port = verbs_port_hold(port);
    endpoint->line = *line;
    snprintf(endpoint->fault.place, sizeof endpoint->fault.place, "verbs on %s:%d, %s %s",
             port->nic.device, port->nic.port, direction, address_format(&line->peer).text);

    endpoint->completions = port->ibv.create_cq(port->context, COMPLETION_DEPTH, NULL, NULL, 0);
    if (!endpoint->completions)
        return verbs_fail(&endpoint->fault, "create a completion queue", errno);

    /* Either end may have to send a probe, which is a write. */
    const struct verbs_queue_setup setup = {
        port,           endpoint->completions, &endpoint->fault,
        send_depth + 1, receive_depth,         IBV_ACCESS_REMOTE_WRITE};

    return verbs_queue_pair_create(&endpoint->queue_pair, &setup) && open_mailbox(endpoint) &&
           find_address(endpoint);
}

/* Why the two ends cannot be connected, or NULL. */
static const char *find_mismatch(const struct verbs_endpoint *endpoint,
                                 const struct verbs_address *peer)
{
    const struct verbs_address *own = &endpoint->own.address;

    if (own->link_layer != peer->link_layer)
        return "one end is InfiniBand and the other RoCE; choose one kind with NCCL_IB_HCA";
    if (!verbs_port_is_roce(endpoint->port) &&
        own->gid.global.subnet_prefix != peer->gid.global.subnet_prefix)
        return "the ends are in different InfiniBand subnets; use TACTUS_TRANSPORT=nccl";
    if (gid_address(&own->gid).any.sa_family != gid_address(&peer->gid).any.sa_family)
        return "one end's GID is IPv4 and the other's IPv6; set NCCL_IB_ADDR_FAMILY";
    return NULL;
}

static bool meet_peer(struct verbs_endpoint *endpoint)
{
    const union address peer_gid = gid_address(&endpoint->peer.address.gid);
    const char *mismatch = find_mismatch(endpoint, &endpoint->peer.address);
    char *place = endpoint->fault.place;

    snprintf(place + strlen(place), sizeof endpoint->fault.place - strlen(place), " (GID %s)",
             address_format(&peer_gid).text);
    if (mismatch)
        fault_raise(&endpoint->fault, NCCL_INVALID_USAGE, "%s", mismatch);
    return !mismatch;
}

static bool can_use_ece(const struct verbs_port *port)
{
    return port->settings.uses_ece && port->ibv.query_ece && port->ibv.set_ece;
}

bool verbs_endpoint_query_ece(struct verbs_endpoint *endpoint)
{
    const struct verbs_port *port = endpoint->port;
    const int error_number =
        can_use_ece(port) ? port->ibv.query_ece(endpoint->queue_pair.handle, &endpoint->own.ece)
                          : EOPNOTSUPP;

    endpoint->own.address.has_ece = error_number == 0;
    return error_number == 0 || error_number == EOPNOTSUPP ||
           verbs_fail(&endpoint->fault, "query ECE, which NCCL_IB_ECE_ENABLE=0 turns off",
                      error_number);
}

/*
 * An offer that the card refuses, as it does another vendor's, is only declined. An answer is
 * already in force at the peer.
 */
static bool adopt_ece(struct verbs_endpoint *endpoint)
{
    const struct verbs_port *port = endpoint->port;
    const bool is_answer = endpoint->own.address.has_ece;
    const int error_number =
        can_use_ece(port) && endpoint->peer.address.has_ece
            ? port->ibv.set_ece(endpoint->queue_pair.handle, &endpoint->peer.ece)
            : EOPNOTSUPP;

    endpoint->has_adopted_ece = error_number == 0;
    return error_number == 0 || error_number == EOPNOTSUPP || !is_answer ||
           verbs_fail(&endpoint->fault, "set ECE, which NCCL_IB_ECE_ENABLE=0 turns off",
                      error_number);
}

bool verbs_endpoint_connect(struct verbs_endpoint *endpoint)
{
    if (!verbs_queue_pair_initialise(&endpoint->queue_pair))
        return false;
    if (!endpoint->has_met_peer)
        endpoint->has_met_peer = meet_peer(endpoint) && adopt_ece(endpoint);
    return endpoint->has_met_peer &&
           verbs_queue_pair_connect(&endpoint->queue_pair, &endpoint->own.address,
                                    endpoint->gid_index, &endpoint->peer.address);
}

bool verbs_endpoint_handshake(struct verbs_endpoint *endpoint, enum progress progress)
{
    if (progress == PROGRESS_FAILED) {
        fault_raise(&endpoint->fault, NCCL_REMOTE_ERROR, "%s while connecting; see the peer's log",
                    strerror(errno));
    }
    return progress == PROGRESS_DONE;
}

/* An empty write, which fails if the peer's queue pair is gone, and which the peer never sees. */
static void probe_peer(struct verbs_endpoint *endpoint)
{
    struct ibv_send_wr work = {
        .wr_id = PROBE_ID, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *refused;

    if (!endpoint->is_probing)
        endpoint->is_probing = verbs_endpoint_posted(
            endpoint, ibv_post_send(endpoint->queue_pair.handle, &work, &refused));
}

static void watch_peer(struct verbs_endpoint *endpoint)
{
    const int64_t now_ns = clock_now_ns();

    if (now_ns < endpoint->next_watch_ns)
        return;
    if (endpoint->line_state == VERBS_LINE_CLOSED)
        fault_raise(&endpoint->fault, NCCL_REMOTE_ERROR, "the peer has gone; see its log");
    else if (endpoint->line_state == VERBS_LINE_BROKEN)
        probe_peer(endpoint);
    else if (line_is_hung_up(&endpoint->line))
        endpoint->line_state =
            line_was_broken(&endpoint->line) ? VERBS_LINE_BROKEN : VERBS_LINE_CLOSED;
    endpoint->next_watch_ns = now_ns + WATCH_INTERVAL_NS;
}

static void fail_completion(struct verbs_endpoint *endpoint, const struct ibv_wc *completion)
{
    const bool is_unreachable = completion->status == IBV_WC_RETRY_EXC_ERR;

    fault_raise(&endpoint->fault, NCCL_REMOTE_ERROR, "%s (vendor error 0x%x); %s",
                endpoint->port->ibv.wc_status_str(completion->status), completion->vendor_err,
                is_unreachable ? "check the peer, the path to it, and NCCL_IB_TIMEOUT"
                               : "see the peer's log and this host's `dmesg`");
}

void verbs_endpoint_poll(struct verbs_endpoint *endpoint,
                         void (*handle)(struct verbs_endpoint *, const struct ibv_wc *))
{
    struct ibv_wc completions[COMPLETIONS_AT_ONCE];
    int count = COMPLETIONS_AT_ONCE;

    while (count == COMPLETIONS_AT_ONCE && !endpoint->fault.result) {
        count = ibv_poll_cq(endpoint->completions, COMPLETIONS_AT_ONCE, completions);
        for (int i = 0; i < count && !endpoint->fault.result; i++) {
            if (completions[i].status != IBV_WC_SUCCESS)
                fail_completion(endpoint, &completions[i]);
            else if (completions[i].opcode == IBV_WC_RDMA_WRITE && completions[i].wr_id == PROBE_ID)
                endpoint->is_probing = false;
            else
                handle(endpoint, &completions[i]);
        }
    }
    if (count < 0)
        verbs_fail(&endpoint->fault, "poll for completions", EIO);
    else if (count == 0)
        watch_peer(endpoint);
}

bool verbs_endpoint_posted(struct verbs_endpoint *endpoint, int error_number)
{
    return error_number == 0 || verbs_fail(&endpoint->fault, "post a work request", error_number);
}

void verbs_endpoint_close(struct verbs_endpoint *endpoint)
{
    struct verbs_port *port = endpoint->port;

    line_close(&endpoint->line);
    if (verbs_port_is_inherited(port))
        return;
    verbs_queue_pair_destroy(&endpoint->queue_pair);
    if (endpoint->mailbox_region)
        port->ibv.dereg_mr(endpoint->mailbox_region);
    if (endpoint->mailbox)
        munmap(endpoint->mailbox, sizeof *endpoint->mailbox);
    if (endpoint->completions)
        port->ibv.destroy_cq(endpoint->completions);
    verbs_port_release(port);
}
