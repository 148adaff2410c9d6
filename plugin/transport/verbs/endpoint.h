/*
 * What the sender and the receiver of a verbs connection have in common: a reliable queue pair,
 * its completion queue, a registered mailbox for offers, and the TCP line over which they met.
 * The line stays open, because a queue pair that is only waiting never learns that its peer died.
 * The line may cross another network, though, so if it breaks without being closed the endpoint
 * goes on, and probes the peer over the queue pair instead.
 *
 * The service thread opens and closes an endpoint, and in between only the progress thread changes
 * it. What fails raises `fault`.
 */
#pragma once

#include "plugin/transport/host/bounds.h"
#include "plugin/transport/host/fault.h"
#include "plugin/transport/host/rendezvous.h"
#include "plugin/transport/verbs/port.h"
#include "plugin/transport/verbs/queue_pair.h"

/* A receive buffer, as the sender learns of it. */
struct verbs_offer {
    uint64_t address;
    uint32_t key;
    uint32_t capacity_bytes;
    int32_t tag;
    uint32_t label; /* by which the receiver knows it */
};

struct verbs_mailbox {
    struct verbs_offer letters[NCCL_REQUESTS][MAX_GROUPED];
    uint64_t flush_sink;
};

struct verbs_address {
    union ibv_gid gid;
    uint32_t queue_pair;
    uint32_t first_packet;
    uint16_t lid;
    uint8_t link_layer;
    uint8_t mtu; /* an enum ibv_mtu */
    uint8_t traffic_class;
    uint8_t service_level;
    uint8_t has_ece;
};

/*
 * What each end tells the other, over the line. With ECE (enhanced connection establishment) the
 * sender offers its card's options, such as selective repeat, and the receiver answers with those
 * that both have. An answer without ECE ends after the address, so a peer need not know of it.
 */
struct verbs_introduction {
    struct verbs_address address;
    struct ibv_ece ece;
};

static inline size_t verbs_answer_bytes(const struct verbs_introduction *answer)
{
    return answer->address.has_ece ? sizeof *answer : sizeof answer->address;
}

enum verbs_line_state {
    VERBS_LINE_OPEN,
    VERBS_LINE_CLOSED, /* by the peer */
    VERBS_LINE_BROKEN,
};

struct verbs_endpoint {
    struct verbs_port *port;
    struct fault fault;
    struct ibv_cq *completions;
    struct verbs_queue_pair queue_pair;
    struct verbs_mailbox *mailbox;
    struct ibv_mr *mailbox_region;
    uint8_t gid_index;
    struct verbs_introduction own;  /* the owner fills in the traffic class and service level */
    struct verbs_introduction peer; /* and this */
    bool has_met_peer;
    bool has_adopted_ece; /* the peer's */
    struct line line;
    int64_t next_watch_ns;
    enum verbs_line_state line_state;
    bool is_probing;
};

/* Takes the line and a reference to the port. Close the endpoint even if this fails. */
bool verbs_endpoint_open(struct verbs_endpoint *endpoint, struct verbs_port *port,
                         const struct line *line, const char *direction, uint32_t send_depth,
                         uint32_t receive_depth);

/* Puts the queue pair's ECE options, if it has any, into `own`. It must have been initialised. */
bool verbs_endpoint_query_ece(struct verbs_endpoint *endpoint);

/* Makes the queue pair ready to exchange packets with `peer`. Call it until it is, or fails. */
bool verbs_endpoint_connect(struct verbs_endpoint *endpoint);

/* Raises the fault "cannot ACTION", and returns false. */
bool verbs_endpoint_fail(struct verbs_endpoint *endpoint, const char *action, int error_number);

/* Turns the outcome of a step of the handshake into whether it is done. */
bool verbs_endpoint_handshake(struct verbs_endpoint *endpoint, enum progress progress);

/* Hands each successful completion to `handle`. With none, checks now and then on the peer. */
void verbs_endpoint_poll(struct verbs_endpoint *endpoint,
                         void (*handle)(struct verbs_endpoint *, const struct ibv_wc *));

/* Turns the outcome of an ibv_post_ call into whether it succeeded. */
bool verbs_endpoint_posted(struct verbs_endpoint *endpoint, int error_number);

void verbs_endpoint_close(struct verbs_endpoint *endpoint);
