/*
 * What the sender and the receiver of a verbs connection have in common: a reliable queue pair, its
 * completion queue, a registered mailbox for offers, and the TCP socket (`line`) over which they
 * met.
 *
 * The socket stays open, because a queue pair that is only waiting never learns that its peer died.
 * The socket may cross another network, though. So if it breaks without being closed, the endpoint
 * goes on, and probes the peer over the queue pair instead.
 *
 * NCCL's service thread opens and closes an endpoint, and in between only its progress thread
 * changes it. A call that fails raises `fault`.
 */
#pragma once

#include "plugin/transport/host/bounds.h"
#include "plugin/transport/host/rendezvous.h"
#include "plugin/transport/verbs/queue_pair.h"

/* A receive buffer, as the sender learns of it. NCCL's own transport calls this clear-to-send. */
struct verbs_offer {
    uint64_t address;
    uint32_t key;
    uint32_t capacity_bytes;
    int32_t tag;
    uint32_t label; /* by which the receiver knows it */
};

/* Where the receiver writes offers, and the sender receives them: a group for each receive. */
struct verbs_mailbox {
    struct verbs_offer offer_groups[NCCL_REQUESTS][MAX_GROUPED];
    uint64_t flush_sink;
};

/*
 * What each end tells the other, over the line. With ECE (enhanced connection establishment) the
 * sender offers its card's options, such as selective repeat, and the receiver answers with those
 * that both have.
 */
struct verbs_introduction {
    struct verbs_address address;
    struct ibv_ece ece;
};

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
    bool has_adopted_ece;      /* the peer's */
    struct ibv_ece agreed_ece; /* if so; the owner sets it */
    struct line line;
    int64_t next_watch_ns;
    enum verbs_line_state line_state;
    bool is_probing;
};

/* Takes the line and a reference to the port. Close the endpoint even if this fails. */
bool verbs_endpoint_open(struct verbs_endpoint *endpoint, struct verbs_port *port,
                         const struct line *line, const char *direction, uint32_t send_depth,
                         uint32_t receive_depth);

/* Its own, for another queue pair. */
struct verbs_address verbs_endpoint_address(const struct verbs_endpoint *endpoint,
                                            const struct verbs_queue_pair *pair);

/* Puts the queue pair's ECE options, if it has any, into `own`. It must have been initialised. */
bool verbs_endpoint_query_ece(struct verbs_endpoint *endpoint);

/* Makes the queue pair ready to exchange packets with `peer`. Call it until it is, or fails. */
bool verbs_endpoint_connect(struct verbs_endpoint *endpoint);

/* Turns the outcome of a step of the handshake into whether it is done. */
bool verbs_endpoint_handshake(struct verbs_endpoint *endpoint, enum progress progress);

/* Hands each successful completion to `handle`. With none, checks now and then on the peer. */
void verbs_endpoint_poll(struct verbs_endpoint *endpoint,
                         void (*handle)(struct verbs_endpoint *, const struct ibv_wc *));

/* Turns the outcome of an ibv_post_ call into whether it succeeded. */
bool verbs_endpoint_posted(struct verbs_endpoint *endpoint, int error_number);

void verbs_endpoint_close(struct verbs_endpoint *endpoint);
