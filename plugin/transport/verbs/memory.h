/*
 * Registered memory, shared by all connections of a port. NCCL registers one buffer with many of
 * them, and pinning it takes milliseconds, so a range that is already covered only gains a
 * reference. A registration ends with its last reference: one that was kept longer could outlive
 * the mapping, and the card would write to pages that the job has freed.
 *
 * Any thread may call. The send path only reads `region` and `type`, without the lock.
 */
#pragma once

#include "common/nic/verbs_library.h"

#include <pthread.h>

struct verbs_memory {
    struct ibv_mr *region;
    int type; /* an enum nccl_pointer_type */

    struct verbs_memory *next;
    uintptr_t start;
    uintptr_t end;
    int references;
};

struct verbs_range {
    void *data;
    size_t bytes;
    int type;
    int dmabuf_fd; /* -1 for none */
    uint64_t dmabuf_offset;
};

/* The registrations of one protection domain. */
struct verbs_registry {
    const struct verbs_library *ibv;
    struct ibv_pd *domain;
    bool relaxes_ordering;
    pthread_mutex_t lock;
    struct verbs_memory *first;
};

/* `ibv` and `domain` must outlive the registry. */
void verbs_registry_init(struct verbs_registry *registry, const struct verbs_library *ibv,
                         struct ibv_pd *domain, bool relaxes_ordering);

/* Also ends the registrations that NCCL never gave back. */
void verbs_registry_destroy(struct verbs_registry *registry);

struct verbs_memory *verbs_memory_register(struct verbs_registry *registry,
                                           const struct verbs_range *range, struct error *error);
void verbs_memory_release(struct verbs_registry *registry, struct verbs_memory *memory);
