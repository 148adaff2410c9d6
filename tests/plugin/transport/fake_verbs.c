#include "tests/plugin/transport/fake_verbs.h"

#include <errno.h>
#include <stdlib.h>

/* NOLINTBEGIN(misc-unused-parameters): the signatures are those of libibverbs. */

#undef ibv_query_port
#undef ibv_reg_mr

struct fake_verbs fake_verbs;

struct queue_pair {
    struct ibv_qp public;
    int failures;
    bool has_set_ece;
    uint32_t wanted_ece_options;
    uint32_t ece_options;
};

static void *create(size_t bytes)
{
    if (fake_verbs.creations_until_failure > 0 && --fake_verbs.creations_until_failure == 0) {
        errno = ENOMEM;
        return NULL;
    }
    fake_verbs.live_objects++;
    return calloc(1, bytes);
}

static int destroy(void *object)
{
    fake_verbs.live_objects--;
    free(object);
    return 0;
}

static const struct fake_card *card_of(const struct ibv_context *context)
{
    return (const struct fake_card *)context->device;
}

static int poll_cq(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc)
{
    *wc = (struct ibv_wc){.status = fake_verbs.completion_status, .vendor_err = 0x81};
    return wc->status != IBV_WC_SUCCESS;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    fake_verbs.probes += wr->opcode == IBV_WR_RDMA_WRITE && wr->num_sge == 0;
    return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    return 0;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = create(FAKE_CARDS * sizeof *list);

    for (int i = 0; list && i < fake_verbs.card_count; i++)
        list[i] = &fake_verbs.cards[i].device;
    *num_devices = fake_verbs.card_count;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    destroy(list);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (((const struct fake_card *)device)->is_forbidden) {
        errno = EPERM;
        return NULL;
    }

    struct ibv_context *context = create(sizeof *context);

    if (context) {
        context->device = device;
        context->ops.poll_cq = poll_cq;
        context->ops.post_send = post_send;
        context->ops.post_recv = post_recv;
    }
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    return destroy(context);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    device_attr->phys_port_cnt = (uint8_t)card_of(context)->port_count;
    device_attr->max_qp = 1000;
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    *(struct ibv_port_attr *)port_attr = card_of(context)->ports[port_num - 1].attributes;
    return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    const struct fake_port *port = &card_of(context)->ports[port_num - 1];

    *gid = port->gids[index];
    return port->is_unreadable[index] ? -1 : 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = create(sizeof *pd);

    if (pd)
        pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return destroy(pd);
}

static struct ibv_mr *record(struct fake_registration registration)
{
    fake_verbs.last_registration = registration;
    return create(sizeof(struct ibv_mr));
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return record((struct fake_registration){(uintptr_t)addr, length, (unsigned)access, -1, 0});
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    return record((struct fake_registration){iova, length, access, -1, 0});
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    if (fake_verbs.has_dmabuf && fd >= 0)
        return record((struct fake_registration){iova, length, (unsigned)access, fd, offset});
    errno = fake_verbs.has_dmabuf ? EBADF : EOPNOTSUPP;
    return NULL;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    return destroy(mr);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    struct ibv_cq *cq = create(sizeof *cq);

    if (cq)
        cq->context = context;
    return cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    return destroy(cq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp *qp = create(sizeof(struct queue_pair));

    if (qp) {
        ((struct queue_pair *)qp)->ece_options = card_of(pd->context)->ece_options;
        qp->context = pd->context;
        qp->qp_num = (uint32_t)fake_verbs.queue_pair_count++;
    }
    return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    struct queue_pair *own = (struct queue_pair *)qp;

    fake_verbs.state_changes_tried++;
    if (attr->qp_state != qp->state + 1)
        return EINVAL;
    if (own->failures++ < fake_verbs.state_failures)
        return fake_verbs.state_error;
    own->failures = 0;
    qp->state = attr->qp_state;
    if (qp->state == IBV_QPS_RTR)
        own->ece_options &= own->wanted_ece_options;
    if (qp->qp_num >= FAKE_RECORDS)
        return 0;

    struct fake_queue_pair *seen = &fake_verbs.queue_pairs[qp->qp_num];

    if (attr->qp_state == IBV_QPS_INIT)
        seen->initial = *attr;
    else if (attr->qp_state == IBV_QPS_RTR)
        seen->receiving = *attr;
    else
        seen->sending = *attr;
    seen->has_set_ece = own->has_set_ece;
    seen->ece_options = own->ece_options;
    return 0;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    *ece = (struct ibv_ece){card_of(qp->context)->ece_vendor,
                            ((struct queue_pair *)qp)->ece_options, 0};
    return ece->vendor_id ? 0 : EOPNOTSUPP;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    struct queue_pair *own = (struct queue_pair *)qp;
    const uint32_t vendor = card_of(qp->context)->ece_vendor;

    if (ece->vendor_id != vendor)
        return vendor ? EINVAL : EOPNOTSUPP;
    own->has_set_ece = true;
    own->wanted_ece_options = ece->options;
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    return destroy(qp);
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    return status == IBV_WC_RETRY_EXC_ERR ? "retries exceeded" : "another status";
}

int ibv_fork_init(void)
{
    fake_verbs.fork_inits++;
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return fake_verbs.needs_fork_init ? IBV_FORK_DISABLED : IBV_FORK_UNNEEDED;
}

/* NOLINTEND(misc-unused-parameters) */
