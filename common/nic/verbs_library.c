#include "common/nic/verbs_library.h"

#include "common/base/array.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define MEMBER(name) "ibv_" #name, offsetof(struct verbs_library, name)

static const struct symbol {
    const char *name;
    size_t offset;
    unsigned needed_for; /* a set of enum verbs_use */
} symbols[] = {
    {MEMBER(get_device_list), VERBS_FOR_EVENTS | VERBS_FOR_DATA},
    {MEMBER(free_device_list), VERBS_FOR_EVENTS | VERBS_FOR_DATA},
    {MEMBER(open_device), VERBS_FOR_EVENTS | VERBS_FOR_DATA},
    {MEMBER(close_device), VERBS_FOR_EVENTS | VERBS_FOR_DATA},
    {MEMBER(get_async_event), VERBS_FOR_EVENTS},
    {MEMBER(ack_async_event), VERBS_FOR_EVENTS},
    {MEMBER(query_device), VERBS_FOR_DATA},
    {MEMBER(query_port), VERBS_FOR_EVENTS | VERBS_FOR_DATA},
    {MEMBER(query_gid), VERBS_FOR_DATA},
    {MEMBER(alloc_pd), VERBS_FOR_DATA},
    {MEMBER(dealloc_pd), VERBS_FOR_DATA},
    {MEMBER(reg_mr), VERBS_FOR_DATA},
    {MEMBER(dereg_mr), VERBS_FOR_DATA},
    {MEMBER(create_cq), VERBS_FOR_DATA},
    {MEMBER(destroy_cq), VERBS_FOR_DATA},
    {MEMBER(create_qp), VERBS_FOR_DATA},
    {MEMBER(modify_qp), VERBS_FOR_DATA},
    {MEMBER(destroy_qp), VERBS_FOR_DATA},
    {MEMBER(wc_status_str), VERBS_FOR_DATA},
    {MEMBER(fork_init), VERBS_FOR_DATA},
    {MEMBER(reg_mr_iova2), 0},
    {MEMBER(reg_dmabuf_mr), 0},
    {MEMBER(is_fork_initialized), 0},
    {MEMBER(query_ece), 0},
    {MEMBER(set_ece), 0},
};

/*
 * Before Linux 5.12, a fork could leave the card writing to pages that now belong to the child. The
 * cure hides registered pages from children, which can crash them, so it is used only where needed.
 */
static void prepare_for_fork(const struct verbs_library *library)
{
    if (!library->is_fork_initialized || library->is_fork_initialized() == IBV_FORK_DISABLED)
        library->fork_init();
}

bool verbs_library_open(struct verbs_library *library, enum verbs_use use, struct error *error)
{
    const char *chosen = getenv("TACTUS_VERBS_LIBRARY");
    const char *path = chosen && *chosen ? chosen : "libibverbs.so.1";
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!handle)
        return error_set(error, "%s; install libibverbs and its providers", dlerror());
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(handle, symbols[i].name);

        if (!function && (symbols[i].needed_for & use))
            return error_set(error, "%s lacks %s; install rdma-core's", path, symbols[i].name);
        memcpy((char *)library + symbols[i].offset, &function, sizeof function);
    }
    if (use == VERBS_FOR_DATA)
        prepare_for_fork(library);
    return true;
}
