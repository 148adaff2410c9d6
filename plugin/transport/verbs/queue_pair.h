/*
 * A reliable queue pair of an endpoint, on its way from being created to being ready to send.
 *
 * A change of state can time out, as when a RoCE neighbour's address is not resolved yet. So the
 * functions that change it are called until they return true or the endpoint's fault is raised.
 */
#pragma once

#include "plugin/transport/host/retry.h"

#include <infiniband/verbs.h>

struct verbs_address;
struct verbs_endpoint;

struct verbs_queue_plan {
    uint32_t send_depth;
    uint32_t receive_depth;
    unsigned access; /* what the other end may do */
};

struct verbs_queue_pair {
    struct ibv_qp *handle; /* NULL until it is created */
    unsigned access;
    enum ibv_qp_state state;
    struct retry retry; /* of the next change of state */
};

bool verbs_queue_pair_create(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint,
                             const struct verbs_queue_plan *plan);

/* Puts it on its port. */
bool verbs_queue_pair_initialise(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint);

/* Makes it ready to exchange packets with `peer`, initialising it first if need be. */
bool verbs_queue_pair_connect(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint,
                              const struct verbs_address *peer);

void verbs_queue_pair_destroy(struct verbs_queue_pair *pair, const struct verbs_endpoint *endpoint);
