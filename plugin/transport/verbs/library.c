#include "plugin/transport/verbs/library.h"

#include "common/base/array.h"
#include "plugin/nccl/settings.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define MEMBER(name) "ibv_" #name, offsetof(struct verbs_library, name)

static const struct symbol {
    const char *name;
    size_t offset;
    bool is_required;
} symbols[] = {
    {MEMBER(get_device_list), true},
    {MEMBER(free_device_list), true},
    {MEMBER(open_device), true},
    {MEMBER(close_device), true},
    {MEMBER(query_device), true},
    {MEMBER(query_port), true},
    {MEMBER(query_gid), true},
    {MEMBER(alloc_pd), true},
    {MEMBER(dealloc_pd), true},
    {MEMBER(reg_mr), true},
    {MEMBER(dereg_mr), true},
    {MEMBER(create_cq), true},
    {MEMBER(destroy_cq), true},
    {MEMBER(create_qp), true},
    {MEMBER(modify_qp), true},
    {MEMBER(destroy_qp), true},
    {MEMBER(wc_status_str), true},
    {MEMBER(fork_init), true},
    {MEMBER(reg_mr_iova2), false},
    {MEMBER(reg_dmabuf_mr), false},
    {MEMBER(is_fork_initialized), false},
    {MEMBER(query_ece), false},
    {MEMBER(set_ece), false},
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

bool verbs_library_open(struct verbs_library *library, struct error *error)
{
    const char *chosen = setting_text("TACTUS_VERBS_LIBRARY");
    const char *path = chosen ? chosen : "libibverbs.so.1";
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!handle)
        return error_set(error, "%s; install libibverbs and its providers", dlerror());
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *function = dlsym(handle, symbols[i].name);

        if (!function && symbols[i].is_required)
            return error_set(error, "%s lacks %s; install rdma-core's", path, symbols[i].name);
        memcpy((char *)library + symbols[i].offset, &function, sizeof function);
    }
    prepare_for_fork(library);
    return true;
}
