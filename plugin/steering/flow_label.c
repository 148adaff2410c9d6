#include "plugin/steering/flow_label.h"

#include "common/base/random.h"
#include "plugin/client/client.h"
#include "plugin/ibverbs/hooks.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"
#include "plugin/steering/steered.h"

#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE_POLL_NS (100 * MICROSECOND_NS)

/* A connection's queue pairs on one port of a card. */
struct labelled {
    struct labelled *next;
    struct steered *steered;
    const void *handle; /* of the `connect` that made it */
    struct ibv_context *device;
    uint8_t port;
    struct subflow_ports ports;
    struct subflow_ports wanted;
    struct ibv_qp *pairs[MAX_SUBFLOWS];
    size_t pair_count;
};

static struct {
    pthread_mutex_t lock; /* over the list */
    struct labelled *list;
    const struct verbs_hooks *real;
    /* From libmlx5, or NULL. */
    bool (*is_mlx5)(struct ibv_device *device);
    int (*set_port)(struct ibv_qp *pair, uint16_t port);
} labels = {.lock = PTHREAD_MUTEX_INITIALIZER};

static enum readiness prepare(void *context, const struct subflow_ports *ports, bool is_new)
{
    (void)is_new;
    ((struct labelled *)context)->wanted = *ports;
    return READINESS_READY;
}

/* If the card refuses one, those before it go back, so that the ports are still known. */
static bool commit(void *context)
{
    struct labelled *own = context;
    size_t count = 0;

    while (count < own->pair_count &&
           (own->wanted.ports[count] == own->ports.ports[count] ||
            labels.set_port(own->pairs[count], own->wanted.ports[count]) == 0))
        count++;
    if (count == own->pair_count) {
        own->ports = own->wanted;
        return true;
    }
    while (count-- > 0)
        labels.set_port(own->pairs[count], own->ports.ports[count]);
    return false;
}

static const struct steered_calls calls = {.prepare = prepare, .commit = commit};

/* False but for RoCE with routable addresses. InfiniBand's GIDs, like RoCE v1's, are link-local. */
static bool find_ends(struct ibv_qp *pair, const struct ibv_ah_attr *path, struct flow_ends *ends)
{
    struct ibv_port_attr port = {0};
    union ibv_gid source;
    struct in6_addr target;

    memcpy(&target, &path->grh.dgid, sizeof target);
    if (!path->is_global || path->grh.flow_label != 0 || IN6_IS_ADDR_LINKLOCAL(&target) ||
        labels.real->query_port(pair->context, path->port_num, &port) != 0 ||
        port.link_layer != IBV_LINK_LAYER_ETHERNET ||
        labels.real->query_gid(pair->context, path->port_num, path->grh.sgid_index, &source) != 0)
        return false;
    *ends = (struct flow_ends){.destination_port = ROCE_PORT, .protocol = IPPROTO_UDP};
    memcpy(ends->source, &source, sizeof ends->source);
    memcpy(ends->destination, &target, sizeof ends->destination);
    return memcmp(ends->source, ends->destination, sizeof ends->source) != 0;
}

static void choose_ports(struct labelled *own, uint16_t count)
{
    struct random random = {random_seed()};

    while (!steered_take_advice(own->steered, &own->ports))
        clock_sleep_until(clock_now_ns() + ADVICE_POLL_NS);
    while (own->ports.count < count)
        own->ports.ports[own->ports.count++] = steered_port_of(random_next(&random));
    steered_note_connected(own->steered, &own->ports, &calls, own);
}

static struct labelled *open_connection(struct ibv_qp *pair, const struct ibv_ah_attr *path)
{
    const long count = setting_number("NCCL_IB_QPS_PER_CONNECTION", 1);
    struct ibv_device *device = pair->context->device;
    const bool can_move = labels.set_port && labels.is_mlx5(device);
    struct flow_ends ends;
    char nic[NAME_BYTES];

    if (count < 1 || count > MAX_SUBFLOWS || !find_ends(pair, path, &ends))
        return NULL;
    snprintf(nic, sizeof nic, path->port_num > 1 ? "%.48s:%u" : "%.48s", device->name,
             path->port_num);

    struct labelled *own = calloc(1, sizeof *own);

    if (own)
        own->steered =
            steered_open(&ends, nic, can_move ? MOBILITY_MOVES : MOBILITY_FIXED, (uint16_t)count);
    if (!own || !own->steered) {
        free(own);
        return NULL;
    }
    own->handle = steered_connect_handle();
    own->device = pair->context;
    own->port = path->port_num;
    choose_ports(own, (uint16_t)count);
    pthread_mutex_lock(&labels.lock);
    own->next = labels.list;
    labels.list = own;
    pthread_mutex_unlock(&labels.lock);
    return own;
}

/* The one that this thread's `connect` has begun on that path, or NULL. */
static struct labelled *find_connection(const struct ibv_qp *pair, const struct ibv_ah_attr *path)
{
    const void *handle = steered_connect_handle();

    pthread_mutex_lock(&labels.lock);

    struct labelled *own = labels.list;

    while (own && !(own->handle == handle && load_relaxed(&own->steered->owner) == handle &&
                    own->device == pair->context && own->port == path->port_num &&
                    memcmp(own->steered->state.ends.destination, &path->grh.dgid,
                           sizeof path->grh.dgid) == 0))
        own = own->next;
    pthread_mutex_unlock(&labels.lock);
    return own;
}

/* 0 where the pair is to have none. NCCL may try the same pair again. */
static uint32_t find_label(struct ibv_qp *pair, const struct ibv_ah_attr *path)
{
    struct labelled *own = find_connection(pair, path);
    size_t index = 0;

    if (!own && !(own = open_connection(pair, path)))
        return 0;
    while (index < own->pair_count && own->pairs[index] != pair)
        index++;
    if (index == own->ports.count)
        return 0;
    pthread_mutex_lock(&labels.lock);
    own->pairs[index] = pair;
    own->pair_count += index == own->pair_count;
    pthread_mutex_unlock(&labels.lock);
    return own->ports.ports[index] - (uint32_t)ROCE_FIRST_SOURCE_PORT;
}

/* The connection ends with the first of its pairs. */
static void forget_pair(struct ibv_qp *pair)
{
    struct labelled *found = NULL;

    if (!client_page())
        return;
    pthread_mutex_lock(&labels.lock);
    for (struct labelled **link = &labels.list; *link && !found;) {
        for (size_t i = 0; i < (*link)->pair_count; i++)
            found = (*link)->pairs[i] == pair ? *link : found;
        if (found)
            *link = found->next;
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&labels.lock);
    if (found)
        steered_close(found->steered);
    free(found);
}

static int modify_pair(struct ibv_qp *pair, struct ibv_qp_attr *attributes, int mask)
{
    const int needed = IBV_QP_STATE | IBV_QP_AV;

    if (!steered_connect_handle() || (mask & needed) != needed ||
        attributes->qp_state != IBV_QPS_RTR || pair->qp_type != IBV_QPT_RC)
        return labels.real->modify_qp(pair, attributes, mask);

    struct ibv_qp_attr labelled = *attributes;

    labelled.ah_attr.grh.flow_label = find_label(pair, &attributes->ah_attr);
    if (labelled.ah_attr.grh.flow_label != 0) {
        const int result = labels.real->modify_qp(pair, &labelled, mask);

        /* A neighbour that is slow to resolve has nothing to do with the label. */
        if (result == 0 || abs(result) == ETIMEDOUT)
            return result;
        forget_pair(pair);
    }
    return labels.real->modify_qp(pair, attributes, mask);
}

static void attach(void)
{
    void *stand_in = dlopen(VERBS_STAND_IN_NAME, RTLD_NOW | RTLD_NOLOAD);
    struct verbs_hooks *hooks = stand_in ? dlsym(stand_in, VERBS_HOOKS_SYMBOL) : NULL;

    if (!hooks || !hooks->modify_qp || !hooks->query_port || !hooks->query_gid)
        return;

    void *mlx5 = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_LOCAL);

    labels.real = hooks;
    labels.is_mlx5 = mlx5 ? dlsym(mlx5, "mlx5dv_is_supported") : NULL;
    labels.set_port = labels.is_mlx5 ? dlsym(mlx5, "mlx5dv_modify_qp_udp_sport") : NULL;
    /* Order the above before another thread's first call. */
    store_release(&hooks->before_destroy, forget_pair);
    store_release(&hooks->instead_of_modify, modify_pair);
    logger_info("queue pairs of NCCL's IB transport can be steered");
}

void flow_label_attach(void)
{
    pthread_mutex_lock(&labels.lock);
    if (!labels.real)
        attach();
    pthread_mutex_unlock(&labels.lock);
}
