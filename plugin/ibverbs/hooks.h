/*
 * A stand-in for libibverbs, which `tactus run --steer` has NCCL open. It defines two functions,
 * and links to the real library for the rest. Until the plugin sets its hooks, it only passes calls
 * on.
 */
#pragma once

#include <infiniband/verbs.h>

#define VERBS_STAND_IN_NAME "libtactus-verbs.so"

/* Beside that, the folder in which it goes by the name that NCCL tries first. */
#define VERBS_STAND_IN_FOLDER "steer"

#define VERBS_HOOKS_SYMBOL "tactus_verbs_hooks_v1"

struct verbs_hooks {
    /* The real library's. `query_port` fills a prefix of the structure, so zero it first. */
    int (*modify_qp)(struct ibv_qp *pair, struct ibv_qp_attr *attributes, int mask);
    int (*destroy_qp)(struct ibv_qp *pair);
    int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
    int (*query_gid)(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid);

    /* The plugin's, which is never unloaded. */
    int (*instead_of_modify)(struct ibv_qp *pair, struct ibv_qp_attr *attributes, int mask);
    void (*before_destroy)(struct ibv_qp *pair);
};
