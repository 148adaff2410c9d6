/*
 * A reliable queue pair, on its way from being created to being ready to send.
 *
 * A change of state can time out, as when a RoCE neighbour's address is not resolved yet. So the
 * functions that change it are called until they return true or the pair's fault is raised.
 */
#pragma once

#include "plugin/transport/host/fault.h"
#include "plugin/transport/verbs/port.h"

/* What the other end must know to reach a queue pair. */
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

/* What a queue pair is created with. Its owner keeps what these point to. */
struct verbs_queue_setup {
    const struct verbs_port *port;
    struct ibv_cq *completions;
    struct fault *fault;
    uint32_t send_depth;
    uint32_t receive_depth;
    unsigned access; /* what the other end may do */
};

struct verbs_queue_pair {
    struct verbs_queue_setup setup;
    struct ibv_qp *handle; /* NULL until it is created */
    enum ibv_qp_state state;
    uint16_t source_port; /* of RoCE; set it before the pair connects, or 0 leaves it to the card */
    struct retry retry;   /* of the next change of state */
};

/* For a call of libibverbs: raises the fault "cannot ACTION" with advice, and returns false. */
bool verbs_fail(struct fault *fault, const char *action, int error_number);

bool verbs_queue_pair_create(struct verbs_queue_pair *pair, const struct verbs_queue_setup *setup);

/* Puts it on its port. */
bool verbs_queue_pair_initialise(struct verbs_queue_pair *pair);

/*
 * Makes it ready to exchange packets with `peer`, initialising it first if need be. `gid_index` is
 * the place of our own GID in the port's table.
 */
bool verbs_queue_pair_connect(struct verbs_queue_pair *pair, const struct verbs_address *own,
                              uint8_t gid_index, const struct verbs_address *peer);

/* Takes a zeroed one too. */
void verbs_queue_pair_destroy(struct verbs_queue_pair *pair);
