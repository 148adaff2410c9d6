#include "plugin/transport/verbs/queue_pair.h"

#include "common/base/five_tuple.h"
#include "plugin/nccl/logger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* These three are as NCCL sets them. */
#define HOP_LIMIT 255
#define NOT_READY_RETRY_FOREVER 7
#define NOT_READY_WAIT_640_US 12

bool verbs_fail(struct fault *fault, const char *action, int error_number)
{
    const char *advice = error_number == ENOMEM ? "; check `ulimit -l`" : "";

    if (error_number == ETIMEDOUT)
        advice = "; if NICs of different rails cannot reach each other, set NCCL_CROSS_NIC=0";
    fault_raise(fault, NCCL_SYSTEM_ERROR, "cannot %s: %s%s", action, strerror(error_number),
                advice);
    return false;
}

bool verbs_queue_pair_create(struct verbs_queue_pair *pair, const struct verbs_queue_setup *setup)
{
    const struct verbs_port *port = setup->port;
    struct ibv_qp_init_attr shape = {
        .send_cq = setup->completions,
        .recv_cq = setup->completions,
        .cap.max_send_wr = setup->send_depth,
        .cap.max_recv_wr = setup->receive_depth,
        .cap.max_send_sge = 1,
        .cap.max_recv_sge = 1,
        .qp_type = IBV_QPT_RC,
    };

    *pair = (struct verbs_queue_pair){.setup = *setup,
                                      .handle = port->ibv.create_qp(port->domain, &shape),

                                      .state = IBV_QPS_RESET};
    return pair->handle || verbs_fail(pair->setup.fault, "create a queue pair", errno);
}

/* True if the pair is in the state that `attributes` name, or beyond it. */
static bool change_state(struct verbs_queue_pair *pair, struct ibv_qp_attr *attributes, int mask,
                         const char *action)
{
    const struct verbs_port *port = pair->setup.port;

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
        return verbs_fail(pair->setup.fault, action, error_number);
    logger_info("%s: cannot %s yet: %s; retry %d of %d follows", pair->setup.fault->place, action,
                strerror(error_number), pair->retry.count, port->settings.state_retries.max_count);
    return false;
}

bool verbs_queue_pair_initialise(struct verbs_queue_pair *pair)
{
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = pair->setup.port->settings.partition_index,
        .port_num = pair->setup.port->nic.port,
        .qp_access_flags = pair->setup.access,
    };

    return change_state(pair, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                        "use the partition of NCCL_IB_PKEY");
}

static struct ibv_ah_attr path_to(const struct verbs_port *port, const struct verbs_address *own,
                                  uint8_t gid_index, const struct verbs_address *peer)
{

    return (struct ibv_ah_attr){
        .grh.dgid = peer->gid,
        .grh.sgid_index = gid_index,
        .grh.hop_limit = HOP_LIMIT,
        .grh.traffic_class = own->traffic_class,
        .dlid = peer->lid,
        .sl = own->service_level,
        .is_global = verbs_port_is_roce(port) || (port->attributes.flags & IBV_QPF_GRH_REQUIRED),
        .port_num = port->nic.port,
    };
}

bool verbs_queue_pair_connect(struct verbs_queue_pair *pair, const struct verbs_address *own,
                              uint8_t gid_index, const struct verbs_address *peer)
{
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = path_to(pair->setup.port, own, gid_index, peer),
        .path_mtu = own->mtu < peer->mtu ? own->mtu : peer->mtu,
        .dest_qp_num = peer->queue_pair,
        .rq_psn = peer->first_packet,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = NOT_READY_WAIT_640_US,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .timeout = pair->setup.port->settings.timeout,
        .retry_cnt = pair->setup.port->settings.retry_count,
        .rnr_retry = NOT_READY_RETRY_FOREVER,
        .sq_psn = own->first_packet,
        .max_rd_atomic = 1,
    };

    if (pair->source_port != 0)
        receiving.ah_attr.grh.flow_label = pair->source_port - (uint32_t)ROCE_FIRST_SOURCE_PORT;
    return verbs_queue_pair_initialise(pair) &&
           change_state(pair, &receiving,
                        IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                        "find a path to that GID") &&
           change_state(pair, &sending,
                        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC,
                        "make the queue pair ready to send");
}

void verbs_queue_pair_destroy(struct verbs_queue_pair *pair)
{
    if (pair->handle && !verbs_port_is_inherited(pair->setup.port))
        pair->setup.port->ibv.destroy_qp(pair->handle);
    pair->handle = NULL;
}
