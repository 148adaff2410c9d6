#include "common/base/atomic.h"
#include "plugin/ibverbs/hooks.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED struct verbs_hooks tactus_verbs_hooks_v1;

/* The real library is loaded already, since this one needs it. */
__attribute__((constructor)) static void find_real_functions(void)
{
    struct verbs_hooks *hooks = &tactus_verbs_hooks_v1;
    void *real = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);

    hooks->modify_qp = dlvsym(real, "ibv_modify_qp", "IBVERBS_1.1");
    hooks->destroy_qp = dlvsym(real, "ibv_destroy_qp", "IBVERBS_1.1");
    hooks->query_port = dlvsym(real, "ibv_query_port", "IBVERBS_1.1");
    hooks->query_gid = dlvsym(real, "ibv_query_gid", "IBVERBS_1.1");
}

EXPORTED int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    __typeof__(ibv_modify_qp) *hook = load_acquire(&tactus_verbs_hooks_v1.instead_of_modify);

    return (hook ? hook : tactus_verbs_hooks_v1.modify_qp)(qp, attr, attr_mask);
}

EXPORTED int ibv_destroy_qp(struct ibv_qp *qp)
{
    void (*hook)(struct ibv_qp *) = load_acquire(&tactus_verbs_hooks_v1.before_destroy);

    if (hook)
        hook(qp);
    return tactus_verbs_hooks_v1.destroy_qp(qp);
}
