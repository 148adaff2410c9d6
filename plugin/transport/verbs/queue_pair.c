#include "plugin/transport/verbs/queue_pair.h"

#include "plugin/nccl/logger.h"
#include "plugin/transport/verbs/endpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* These three are as NCCL sets them. */
#define HOP_LIMIT 255
#define NOT_READY_RETRY_FOREVER 7
#define NOT_READY_WAIT_640_US 12

bool verbs_queue_pair_create(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint,
                             const struct verbs_queue_plan *plan)
{
    const struct verbs_port *port = endpoint->port;
    struct ibv_qp_init_attr shape = {
        .send_cq = endpoint->completions,
        .recv_cq = endpoint->completions,
        .cap.max_send_wr = plan->send_depth,
        .cap.max_recv_wr = plan->receive_depth,
        .cap.max_send_sge = 1,
        .cap.max_recv_sge = 1,
        .qp_type = IBV_QPT_RC,
    };

    *pair = (struct verbs_queue_pair){.handle = port->ibv.create_qp(port->domain, &shape),
                                      .access = plan->access,
                                      .state = IBV_QPS_RESET};
    return pair->handle || verbs_endpoint_fail(endpoint, "create a queue pair", errno);
}

/* True if the pair is in the state that `attributes` name, or beyond it. */
static bool change_state(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint,
                         struct ibv_qp_attr *attributes, int mask, const char *action)
{
    const struct verbs_port *port = endpoint->port;

    if (pair->state >= attributes->qp_state)
        return true;
    if (!retry_is_due(&pair->retry))
        return false;

    /* Some providers negate the number. */
    const int error_number =
        abs(port->ibv.modify_qp(pair->handle, attributes, mask | IBV_QP_STATE));

    if (error_number == 0) {
        pair->state = attributes->qp_state;
        pair->retry = (struct retry){0};
        return true;
    }
    if ((error_number != ETIMEDOUT && !port->settings.retries_every_error) ||
        !retry_schedule(&pair->retry, &port->settings.state_retries))
        return verbs_endpoint_fail(endpoint, action, error_number);
    logger_info("%s: cannot %s yet: %s; retry %d of %d follows", endpoint->fault.place, action,
                strerror(error_number), pair->retry.count, port->settings.state_retries.max_count);
    return false;
}

bool verbs_queue_pair_initialise(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint)
{
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = endpoint->port->settings.partition_index,
        .port_num = endpoint->port->nic.port,
        .qp_access_flags = pair->access,
    };

    return change_state(pair, endpoint, &initial,
                        IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                        "use the partition of NCCL_IB_PKEY");
}

static struct ibv_ah_attr path_to(const struct verbs_endpoint *endpoint,
                                  const struct verbs_address *peer)
{
    const struct verbs_port *port = endpoint->port;

    return (struct ibv_ah_attr){
        .grh.dgid = peer->gid,
        .grh.sgid_index = endpoint->gid_index,
        .grh.hop_limit = HOP_LIMIT,
        .grh.traffic_class = endpoint->own.address.traffic_class,
        .dlid = peer->lid,
        .sl = endpoint->own.address.service_level,
        .is_global = verbs_port_is_roce(port) || (port->attributes.flags & IBV_QPF_GRH_REQUIRED),
        .port_num = port->nic.port,
    };
}

bool verbs_queue_pair_connect(struct verbs_queue_pair *pair, struct verbs_endpoint *endpoint,
                              const struct verbs_address *peer)
{
    const struct verbs_address *own = &endpoint->own.address;
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = path_to(endpoint, peer),
        .path_mtu = own->mtu < peer->mtu ? own->mtu : peer->mtu,
        .dest_qp_num = peer->queue_pair,
        .rq_psn = peer->first_packet,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = NOT_READY_WAIT_640_US,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .timeout = endpoint->port->settings.timeout,
        .retry_cnt = endpoint->port->settings.retry_count,
        .rnr_retry = NOT_READY_RETRY_FOREVER,
        .sq_psn = own->first_packet,
        .max_rd_atomic = 1,
    };

    return verbs_queue_pair_initialise(pair, endpoint) &&
           change_state(pair, endpoint, &receiving,
                        IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                        "find a path to that GID") &&
           change_state(pair, endpoint, &sending,
                        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC,
                        "make the queue pair ready to send");
}

void verbs_queue_pair_destroy(struct verbs_queue_pair *pair, const struct verbs_endpoint *endpoint)
{
    if (pair->handle && !verbs_port_is_inherited(endpoint->port))
        endpoint->port->ibv.destroy_qp(pair->handle);
    pair->handle = NULL;
}
