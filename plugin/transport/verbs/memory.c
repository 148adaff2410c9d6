#include "plugin/transport/verbs/memory.h"

#include "common/base/units.h"
#include "plugin/nccl/net.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reading is for the flush. A peer cannot, since its queue pair does not allow it. */
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static struct ibv_mr *pin(const struct verbs_registry *registry, const struct verbs_memory *pages,
                          const struct verbs_range *range)
{
    const bool relaxes = registry->relaxes_ordering && registry->ibv->reg_mr_iova2;
    const int access = ACCESS | (relaxes ? IBV_ACCESS_RELAXED_ORDERING : 0);
    const size_t bytes = pages->end - pages->start;
    void *start = (void *)pages->start;

    if (range->dmabuf_fd >= 0 && !registry->ibv->reg_dmabuf_mr) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    if (range->dmabuf_fd >= 0) {
        return registry->ibv->reg_dmabuf_mr(registry->domain, range->dmabuf_offset, bytes,
                                            pages->start, range->dmabuf_fd, access);
    }
    if (relaxes)
        return registry->ibv->reg_mr_iova2(registry->domain, start, bytes, pages->start,
                                           (unsigned)access);
    return registry->ibv->reg_mr(registry->domain, start, bytes, access);
}

static const char *advice_for(const struct verbs_range *range)
{
    if (range->type == NCCL_POINTER_HOST)
        return "check `ulimit -l`";
    return "check the GPUDirect driver, or set NCCL_NET_GDR_LEVEL=LOC";
}

static struct verbs_memory *find_or_add(struct verbs_registry *registry,
                                        const struct verbs_memory *pages,
                                        const struct verbs_range *range, struct error *error)
{
    struct verbs_memory *memory;

    for (memory = registry->first; memory; memory = memory->next) {
        if (memory->type == pages->type && memory->start <= pages->start &&
            pages->end <= memory->end)
            return memory;
    }

    if ((memory = malloc(sizeof *memory))) {
        *memory = *pages;
        memory->region = pin(registry, pages, range);
    }
    if (!memory || !memory->region) {
        const char *cause = strerror(errno);

        error_format(error, "cannot register %s: %s; %s", units_bytes((double)range->bytes).text,
                     cause, advice_for(range));
        free(memory);
        return NULL;
    }
    memory->next = registry->first;
    registry->first = memory;
    return memory;
}

struct verbs_memory *verbs_memory_register(struct verbs_registry *registry,
                                           const struct verbs_range *range, struct error *error)
{
    const uintptr_t page_mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
    const struct verbs_memory pages = {
        .type = range->type,
        .start = (uintptr_t)range->data & ~page_mask,
        .end = ((uintptr_t)range->data + range->bytes + page_mask) & ~page_mask,
    };

    pthread_mutex_lock(&registry->lock);

    struct verbs_memory *memory = find_or_add(registry, &pages, range, error);

    if (memory)
        memory->references++;
    pthread_mutex_unlock(&registry->lock);
    return memory;
}

static void remove_registration(struct verbs_registry *registry, struct verbs_memory **link)
{
    struct verbs_memory *memory = *link;

    *link = memory->next;
    registry->ibv->dereg_mr(memory->region);
    free(memory);
}

void verbs_memory_release(struct verbs_registry *registry, struct verbs_memory *memory)
{
    pthread_mutex_lock(&registry->lock);
    if (--memory->references == 0) {
        struct verbs_memory **link = &registry->first;

        while (*link != memory)
            link = &(*link)->next;
        remove_registration(registry, link);
    }
    pthread_mutex_unlock(&registry->lock);
}

void verbs_registry_init(struct verbs_registry *registry, const struct verbs_library *ibv,
                         struct ibv_pd *domain, bool relaxes_ordering)
{
    *registry =
        (struct verbs_registry){.ibv = ibv, .domain = domain, .relaxes_ordering = relaxes_ordering};
    pthread_mutex_init(&registry->lock, NULL);
}

void verbs_registry_destroy(struct verbs_registry *registry)
{
    while (registry->first)
        remove_registration(registry, &registry->first);
    pthread_mutex_destroy(&registry->lock);
}
