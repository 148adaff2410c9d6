#include "plugin/transport/verbs/connection.h"

#include "plugin/transport/verbs/bank_server.h"
#include "plugin/transport/verbs/memory.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* A flush cannot be refused and retried, so there is room for as many as there can be buffers. */
#define MAX_FLUSHES MAX_SENDS

/* A receive or a flush. */
struct wait {
    struct request request;
    struct receiver *receiver;
    struct wait **spare_list;
    struct wait *next_spare;
    unsigned pending; /* a bit for each buffer that is not full yet */
    int count;        /* of buffers; 0 for a flush */
};

struct receiver {
    struct verbs_endpoint endpoint;
    /* Connected to itself, and absent where nothing needs a flush. */
    struct verbs_queue_pair flush_loop;
    /* A group of offers stays in the mailbox until the card has sent it, which it does in order. */
    unsigned groups_posted;
    unsigned groups_sent;
    struct wait *spare_receives;
    struct wait *spare_flushes;
    int message_bytes[LABELS];
    struct wait receives[NCCL_REQUESTS];
    struct wait flushes[MAX_FLUSHES];
    struct verbs_bank_server server;

    /* For the set-up. */
    bool has_answer;
    size_t answer_bytes;
    size_t ready_bytes;
};

static void take_message(struct receiver *receiver, const struct ibv_wc *completion)
{
    const uint32_t immediate = ntohl(completion->imm_data);
    const uint32_t label = immediate % LABELS;
    struct wait *receive = &receiver->receives[label / MAX_GROUPED];
    const unsigned bit = 1U << label % MAX_GROUPED;

    if (!(receive->pending & bit)) {
        fault_raise(&receiver->endpoint.fault, NCCL_REMOTE_ERROR,
                    "the peer filled a buffer that was not offered");
        return;
    }
    verbs_await_messages((struct verbs_queue_pair *)(uintptr_t)completion->wr_id, 1);
    receive->pending &= ~bit;
    receiver->message_bytes[label] = (int)(immediate / LABELS * BLOCK_BYTES + completion->byte_len);
}

static void handle_completion(struct verbs_endpoint *endpoint, const struct ibv_wc *completion)
{
    struct receiver *receiver = (struct receiver *)endpoint;

    if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
        take_message(receiver, completion);
    else if (completion->opcode == IBV_WC_SEND)
        receiver->groups_sent++;
    else if (completion->opcode == IBV_WC_RDMA_READ)
        receiver->flushes[completion->wr_id].pending = 0;
}

static uint32_t label_of(const struct wait *receive, int buffer)
{
    return (uint32_t)((receive - receive->receiver->receives) * MAX_GROUPED + buffer);
}

static enum nccl_result test_wait(struct request *request, int *done, int *sizes)
{
    struct wait *wait = (struct wait *)request;
    struct receiver *receiver = wait->receiver;

    if (wait->pending) {
        verbs_endpoint_poll(&receiver->endpoint, handle_completion);
        if (!receiver->endpoint.fault.result)
            verbs_bank_server_serve(&receiver->server, &receiver->endpoint);
    }
    *done = !wait->pending;
    if (!*done)
        return receiver->endpoint.fault.result;

    for (int i = 0; sizes && i < wait->count; i++)
        sizes[i] = receiver->message_bytes[label_of(wait, i)];
    wait->next_spare = *wait->spare_list;
    *wait->spare_list = wait;
    return NCCL_SUCCESS;
}

static bool send_offers(struct verbs_endpoint *endpoint, const struct verbs_offer *offers,
                        int count)
{
    struct ibv_sge piece = {
        .addr = (uintptr_t)offers,
        .length = (uint32_t)((size_t)count * sizeof *offers),
        .lkey = endpoint->mailbox_region->lkey,
    };
    struct ibv_send_wr work = {
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_SIGNALED,
    };
    struct ibv_send_wr *refused;

    return verbs_endpoint_posted(endpoint,
                                 ibv_post_send(endpoint->queue_pair.handle, &work, &refused));
}

static bool is_mailbox_full(const struct receiver *receiver)
{
    return receiver->groups_posted - receiver->groups_sent == NCCL_REQUESTS;
}

static uint32_t key_of(const struct verbs_memory *memory)
{
    return memory ? memory->region->rkey : 0;
}

enum nccl_result verbs_receiver_post(void *connection, int count, void **data, size_t *sizes,
                                     int *tags, void **memories, void **profiler_handles,
                                     void **request)
{
    struct receiver *receiver = connection;
    struct verbs_endpoint *endpoint = &receiver->endpoint;
    struct wait *receive = receiver->spare_receives;

    (void)profiler_handles;
    *request = NULL;
    if (is_mailbox_full(receiver))
        verbs_endpoint_poll(endpoint, handle_completion);
    if (fault_check_group(&endpoint->fault, count) || !receive || is_mailbox_full(receiver))
        return endpoint->fault.result;

    struct verbs_offer *offers =
        endpoint->mailbox->offer_groups[receiver->groups_posted++ % NCCL_REQUESTS];

    for (int i = 0; i < count; i++) {
        offers[i] = (struct verbs_offer){
            .address = (uintptr_t)data[i],
            .key = key_of(memories[i]),
            .capacity_bytes = (uint32_t)bounds_capacity_bytes(sizes[i]),
            .tag = tags[i],
            .label = label_of(receive, i),
        };
    }
    if (!send_offers(endpoint, offers, count))
        return endpoint->fault.result;
    receiver->spare_receives = receive->next_spare;
    receive->count = count;
    receive->pending = (1U << count) - 1;
    *request = receive;
    return NCCL_SUCCESS;
}

/* PCI lets no read overtake a write, so once a byte is read back, all before it are in the GPU. */
static enum nccl_result read_back(struct receiver *receiver, const void *data,
                                  const struct verbs_memory *memory, void **request)
{
    struct verbs_endpoint *endpoint = &receiver->endpoint;
    struct wait *flush = receiver->spare_flushes;

    if (!flush)
        return fault_raise(&endpoint->fault, NCCL_INVALID_USAGE, "too many flushes are in flight");

    struct ibv_sge sink = {
        .addr = (uintptr_t)&endpoint->mailbox->flush_sink,
        .length = 1,
        .lkey = endpoint->mailbox_region->lkey,
    };
    struct ibv_send_wr work = {
        .wr_id = (uint64_t)(flush - receiver->flushes),
        .sg_list = &sink,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = (uintptr_t)data, .rkey = key_of(memory)},
    };
    struct ibv_send_wr *refused;

    if (!verbs_endpoint_posted(endpoint,
                               ibv_post_send(receiver->flush_loop.handle, &work, &refused)))
        return endpoint->fault.result;
    receiver->spare_flushes = flush->next_spare;
    flush->pending = 1;
    *request = flush;
    return NCCL_SUCCESS;
}

enum nccl_result verbs_receiver_flush(void *connection, int count, void **data, int *sizes,
                                      void **memories, void **request)
{
    struct receiver *receiver = connection;

    *request = NULL;
    for (int i = count - 1; i >= 0 && receiver->flush_loop.handle; i--) {
        const struct verbs_memory *memory = memories[i];

        if (sizes[i] > 0 && memory->type != NCCL_POINTER_HOST)
            return read_back(receiver, data[i], memory, request);
    }
    return NCCL_SUCCESS;
}

static void make_spare(struct receiver *receiver, struct wait *waits, int count, struct wait **list)
{
    for (int i = count - 1; i >= 0; i--) {
        waits[i] = (struct wait){{test_wait}, receiver, .spare_list = list, .next_spare = *list};
        *list = &waits[i];
    }
}

void *verbs_receiver_create(struct verbs_port *port, const struct caller *caller)
{
    const int offer_class = port->settings.offer_traffic_class;
    struct receiver *receiver = calloc(1, sizeof *receiver);

    if (!receiver)
        return NULL;
    make_spare(receiver, receiver->receives, NCCL_REQUESTS, &receiver->spare_receives);
    make_spare(receiver, receiver->flushes, MAX_FLUSHES, &receiver->spare_flushes);

    struct verbs_endpoint *endpoint = &receiver->endpoint;
    const struct verbs_address *peer = &endpoint->peer.address;

    if (!verbs_endpoint_open(endpoint, port, &caller->line, "receiving from", NCCL_REQUESTS,
                             MAX_SENDS))
        return receiver;
    memcpy(&endpoint->peer, caller->greeting.payload, sizeof endpoint->peer);
    endpoint->own.address.service_level = peer->service_level;
    endpoint->own.address.traffic_class =
        offer_class == NCCL_UNSET ? peer->traffic_class : (uint8_t)offer_class;

    const struct verbs_queue_setup flush = {
        port, endpoint->completions, &endpoint->fault, MAX_FLUSHES, 1, IBV_ACCESS_REMOTE_READ};

    if (port->settings.flushes && port->pointer_support != NCCL_POINTER_HOST)
        verbs_queue_pair_create(&receiver->flush_loop, &flush);
    return receiver;
}

static bool connect_flush_loop(struct receiver *receiver)
{
    struct verbs_address itself = receiver->endpoint.own.address;

    if (!receiver->flush_loop.handle)
        return true;
    itself.queue_pair = receiver->flush_loop.handle->qp_num;
    return verbs_queue_pair_connect(&receiver->flush_loop, &itself, receiver->endpoint.gid_index,
                                    &itself);
}

/* Only once it is connected does the card tell which of the offered ECE options it took. */
static bool write_answer(struct receiver *receiver)
{
    struct verbs_endpoint *endpoint = &receiver->endpoint;

    if (!verbs_endpoint_connect(endpoint) || !connect_flush_loop(receiver) ||
        (endpoint->has_adopted_ece && !verbs_endpoint_query_ece(endpoint)))
        return false;
    endpoint->agreed_ece = endpoint->own.ece;
    return verbs_await_messages(&endpoint->queue_pair, MAX_SENDS);
}

enum nccl_result verbs_receiver_answer(void *connection, bool *is_ready)
{
    struct receiver *receiver = connection;
    struct verbs_endpoint *endpoint = &receiver->endpoint;
    const struct line *line = &endpoint->line;
    char ready;

    if (!receiver->has_answer && !endpoint->fault.result)
        receiver->has_answer = write_answer(receiver);
    *is_ready =
        receiver->has_answer &&
        verbs_endpoint_handshake(endpoint, line_send(line, &endpoint->own, sizeof endpoint->own,
                                                     &receiver->answer_bytes)) &&
        verbs_endpoint_handshake(endpoint,
                                 line_receive(line, &ready, sizeof ready, &receiver->ready_bytes));
    return endpoint->fault.result;
}

enum nccl_result verbs_receiver_close(void *connection)
{
    struct receiver *receiver = connection;

    if (!receiver)
        return NCCL_SUCCESS;
    verbs_bank_server_close(&receiver->server);
    verbs_queue_pair_destroy(&receiver->flush_loop);
    verbs_endpoint_close(&receiver->endpoint);
    free(receiver);
    return NCCL_SUCCESS;
}
