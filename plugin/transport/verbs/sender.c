#include "plugin/transport/verbs/connection.h"

#include "common/base/atomic.h"
#include "common/base/random.h"
#include "plugin/nccl/logger.h"
#include "plugin/transport/verbs/gid.h"
#include "plugin/transport/verbs/memory.h"
#include "plugin/transport/verbs/subflows.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* A message up to this size is one work request. It is NCCL's threshold for adaptive routing. */
#define MAX_UNSPLIT_BYTES 8192

#define SERVICE_LEVEL_MASK 0xf

struct send {
    struct request request;
    struct sender *sender;
    struct send *next_spare;
    struct send_meter *meter; /* or NULL */
    int bytes;
    bool is_complete;
};

struct sender {
    struct verbs_endpoint endpoint;
    struct send *spare;
    int offer_count;
    struct verbs_offer offers[MAX_SENDS]; /* oldest first */
    struct send sends[MAX_SENDS];
    struct steered *steered; /* or NULL */
    struct verbs_subflows subflows;

    /* For the set-up. The endpoint owns the dialer's line. */
    struct dialer dialer;
    bool has_greeting;
    bool has_sought_advice;
    size_t answer_bytes;
    size_t ready_bytes;
};

static bool await_offers(struct verbs_endpoint *endpoint, struct verbs_offer *offers)
{
    struct ibv_sge piece = {
        .addr = (uintptr_t)offers,
        .length = MAX_GROUPED * sizeof *offers,
        .lkey = endpoint->mailbox_region->lkey,
    };
    struct ibv_recv_wr work = {.wr_id = (uintptr_t)offers, .sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused;

    return verbs_endpoint_posted(endpoint,
                                 ibv_post_recv(endpoint->queue_pair.handle, &work, &refused));
}

static void take_offers(struct sender *sender, struct verbs_offer *offers, size_t count)
{
    if ((size_t)sender->offer_count + count > MAX_SENDS) {
        fault_raise(&sender->endpoint.fault, NCCL_REMOTE_ERROR,
                    "the peer offered too many buffers");
        return;
    }
    memcpy(&sender->offers[sender->offer_count], offers, count * sizeof *offers);
    sender->offer_count += (int)count;
    await_offers(&sender->endpoint, offers);
}

static void handle_completion(struct verbs_endpoint *endpoint, const struct ibv_wc *completion)
{
    void *subject = (void *)(uintptr_t)completion->wr_id;

    if (completion->opcode == IBV_WC_RECV) {
        take_offers((struct sender *)endpoint, subject,
                    completion->byte_len / sizeof(struct verbs_offer));
    } else {
        struct send *send = subject;

        send->is_complete = true;
        if (send->meter)
            send_meter_complete(send->meter);
    }
}

static enum nccl_result test_send(struct request *request, int *done, int *sizes)
{
    struct send *send = (struct send *)request;
    struct sender *sender = send->sender;

    if (!send->is_complete)
        verbs_endpoint_poll(&sender->endpoint, handle_completion);
    *done = send->is_complete;
    if (!*done)
        return sender->endpoint.fault.result;

    if (sizes)
        sizes[0] = send->bytes;
    send->next_spare = sender->spare;
    sender->spare = send;
    return NCCL_SUCCESS;
}

static bool claim_offer(struct sender *sender, int tag, struct verbs_offer *offer)
{
    for (int i = 0; i < sender->offer_count; i++) {
        if (sender->offers[i].tag == tag) {
            *offer = sender->offers[i];
            sender->offer_count--;
            memmove(&sender->offers[i], &sender->offers[i + 1],
                    (size_t)(sender->offer_count - i) * sizeof *offer);
            return true;
        }
    }
    return false;
}

static bool write_message(struct send *send, struct ibv_sge source, const struct verbs_offer *offer)
{
    struct verbs_endpoint *endpoint = &send->sender->endpoint;
    const uint32_t blocks = source.length > MAX_UNSPLIT_BYTES ? source.length / BLOCK_BYTES : 0;
    const uint32_t bulk_bytes = blocks * BLOCK_BYTES;
    struct ibv_sge bulk_piece = {source.addr, bulk_bytes, source.lkey};
    struct ibv_sge rest_piece = {source.addr + bulk_bytes, source.length - bulk_bytes, source.lkey};
    struct ibv_send_wr rest = {
        .wr_id = (uintptr_t)send,
        .sg_list = &rest_piece,
        /* To some cards, a piece of length 0 is one of 2 GiB. */
        .num_sge = rest_piece.length > 0,
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .send_flags = IBV_SEND_SIGNALED,
        .imm_data = htonl(blocks * LABELS + offer->label),
        .wr.rdma = {.remote_addr = offer->address + bulk_bytes, .rkey = offer->key},
    };
    struct ibv_send_wr bulk = {
        .next = &rest,
        .sg_list = &bulk_piece,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .wr.rdma = {.remote_addr = offer->address, .rkey = offer->key},
    };
    struct ibv_send_wr *refused;
    struct ibv_qp *pair = endpoint->queue_pair.handle;

    if (send->sender->steered) {
        pair = verbs_subflows_choose(&send->sender->subflows, &send->meter);
        send_meter_post(send->meter, source.length);
    }
    return verbs_endpoint_posted(endpoint, ibv_post_send(pair, blocks ? &bulk : &rest, &refused));
}

enum nccl_result verbs_sender_post(void *connection, void *data, size_t size, int tag, void *memory,
                                   void *profiler_handle, void **request)
{
    struct sender *sender = connection;
    struct fault *fault = &sender->endpoint.fault;
    struct send *send = sender->spare;
    struct verbs_offer offer;

    (void)profiler_handle;
    *request = NULL;
    if (fault->result || !send)
        return fault->result;
    if (!claim_offer(sender, tag, &offer)) {
        verbs_endpoint_poll(&sender->endpoint, handle_completion);
        if (fault->result || !claim_offer(sender, tag, &offer))
            return fault->result;
    }
    if (size > offer.capacity_bytes)
        return fault_raise_overflow(fault, size, offer.capacity_bytes);

    const struct ibv_sge source = {
        .addr = (uintptr_t)data,
        .length = (uint32_t)size,
        .lkey = memory ? ((const struct verbs_memory *)memory)->region->lkey : 0,
    };

    if (!write_message(send, source, &offer))
        return fault->result;
    sender->spare = send->next_spare;
    send->bytes = (int)size;
    send->is_complete = false;
    *request = send;
    return NCCL_SUCCESS;
}

/* As in NCCL, a variable overrides the communicator's class. Unlike NCCL, we warn of it. */
static void choose_class(struct verbs_endpoint *endpoint, int communicator_class)
{
    struct verbs_port *port = endpoint->port;
    const int wanted = communicator_class == NCCL_UNSET ? 0 : communicator_class;
    const int forced_class = port->settings.traffic_class;
    const int forced_level = port->settings.service_level;
    const int forced = verbs_port_is_roce(port) ? forced_class : forced_level;

    endpoint->own.address.traffic_class =
        (uint8_t)(forced_class == NCCL_UNSET ? wanted : forced_class);
    endpoint->own.address.service_level =
        (uint8_t)((forced_level == NCCL_UNSET ? wanted : forced_level) & SERVICE_LEVEL_MASK);
    if (communicator_class != NCCL_UNSET && forced != NCCL_UNSET && forced != wanted &&
        !fetch_and_store(&port->has_warned_of_class, true)) {
        logger_warn("verbs on %s:%d: %s=%d overrides the communicator's traffic class, %d",
                    port->nic.device, port->nic.port,
                    verbs_port_is_roce(port) ? "NCCL_IB_TC" : "NCCL_IB_SL", forced, wanted);
    }
}

static void prepare(struct sender *sender, struct verbs_port *port, int traffic_class)
{
    struct verbs_endpoint *endpoint = &sender->endpoint;

    if (!verbs_endpoint_open(endpoint, port, &sender->dialer.line, "sending to", 2 * MAX_SENDS,
                             NCCL_REQUESTS))
        return;
    choose_class(endpoint, traffic_class);
    for (int i = MAX_SENDS - 1; i >= 0; i--) {
        sender->sends[i] = (struct send){{test_send}, sender, .next_spare = sender->spare};
        sender->spare = &sender->sends[i];
    }
}

static struct sender *create_sender(struct verbs_port *port, int traffic_class,
                                    const struct invitation *invitation, struct error *error)
{
    struct sender *sender = error_allocate(sizeof *sender, error);

    if (!sender || !dialer_open(&sender->dialer, invitation, &port->settings.dial_retries, error)) {
        free(sender);
        return NULL;
    }
    prepare(sender, port, traffic_class);
    return sender;
}

static bool write_greeting(struct sender *sender)
{
    struct verbs_endpoint *endpoint = &sender->endpoint;

    if (!verbs_queue_pair_initialise(&endpoint->queue_pair) || !verbs_endpoint_query_ece(endpoint))
        return false;
    memcpy(sender->dialer.greeting.payload, &endpoint->own, sizeof endpoint->own);
    for (int i = 0; i < NCCL_REQUESTS; i++) {
        if (!await_offers(endpoint, endpoint->mailbox->offer_groups[i]))
            return false;
    }
    return true;
}

static bool hear_answer(struct sender *sender)
{
    struct verbs_endpoint *endpoint = &sender->endpoint;

    return verbs_endpoint_handshake(endpoint,
                                    line_receive(&endpoint->line, &endpoint->peer,
                                                 sizeof endpoint->peer, &sender->answer_bytes));
}

/* Only RoCE with routable addresses has paths to choose from. */
static struct steered *open_steered(const struct verbs_endpoint *endpoint)
{
    const union address peer = gid_address(&endpoint->peer.address.gid);
    struct flow_ends ends = {.destination_port = ROCE_PORT, .protocol = IPPROTO_UDP};

    if (!verbs_port_is_roce(endpoint->port) ||
        (peer.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&peer.v6.sin6_addr)))
        return NULL;
    memcpy(ends.source, &endpoint->own.address.gid, sizeof ends.source);
    memcpy(ends.destination, &endpoint->peer.address.gid, sizeof ends.destination);
    return steered_open(&ends, NULL, MOBILITY_SPLITS, 1);
}

static bool choose_port(struct sender *sender)
{
    struct verbs_queue_pair *pair = &sender->endpoint.queue_pair;
    struct subflow_ports ports;

    if (!sender->has_sought_advice)
        sender->steered = open_steered(&sender->endpoint);
    sender->has_sought_advice = true;
    if (!sender->steered || pair->source_port != 0)
        return true;
    if (!steered_take_advice(sender->steered, &ports))
        return false;
    pair->source_port = ports.count > 0 ? ports.ports[0] : steered_port_of(random_seed());
    sender->endpoint.agreed_ece = sender->endpoint.peer.ece;
    sender->subflows = (struct verbs_subflows){
        .endpoint = &sender->endpoint, .used = FIRST_PAIR, .first_port = pair->source_port};
    steered_note_connected(sender->steered, &(struct subflow_ports){1, {pair->source_port}},
                           &verbs_subflows_calls, &sender->subflows);
    return true;
}

static bool finish_set_up(struct sender *sender)
{
    struct verbs_endpoint *endpoint = &sender->endpoint;
    const char ready = 1;

    if (!sender->has_greeting)
        sender->has_greeting = write_greeting(sender);
    return sender->has_greeting && dialer_finish(&sender->dialer, &endpoint->fault) &&
           hear_answer(sender) && choose_port(sender) && verbs_endpoint_connect(endpoint) &&
           verbs_endpoint_handshake(
               endpoint, line_send(&endpoint->line, &ready, sizeof ready, &sender->ready_bytes));
}

enum nccl_result verbs_sender_connect(struct verbs_port *port, int traffic_class, void *handle,
                                      void **connection)
{
    struct invitation invitation;
    struct error error;

    *connection = NULL;
    if (!handle_read(handle, VERBS_PROTOCOL, &port->bootstrap, &invitation, &error))
        return fault_report("verbs", NCCL_INVALID_USAGE, &error);

    struct sender *sender = handle_state(handle);

    if (!sender && !(sender = create_sender(port, traffic_class, &invitation, &error)))
        return fault_report("verbs", NCCL_SYSTEM_ERROR, &error);
    if (!sender->endpoint.fault.result && finish_set_up(sender))
        *connection = sender;

    const enum nccl_result result = sender->endpoint.fault.result;

    handle_set_state(handle, result || *connection ? NULL : sender);
    if (result)
        verbs_sender_close(sender);
    return result;
}

enum nccl_result verbs_sender_close(void *connection)
{
    struct sender *sender = connection;

    if (!sender)
        return NCCL_SUCCESS;
    steered_close(sender->steered);
    verbs_subflows_close(&sender->subflows);
    verbs_endpoint_close(&sender->endpoint);
    free(sender);
    return NCCL_SUCCESS;
}
