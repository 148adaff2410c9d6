/*
 * The process's NCCL communicators. Each has a slot in the page, a throttle, and its enqueued and
 * active collectives. Their memory is reused but never freed, so a handle that outlives its
 * communicator is harmless. Any thread may call.
 */
#pragma once

#include "plugin/client/throttle.h"
#include "plugin/observer/active.h"
#include "plugin/observer/hot_path.h"
#include "plugin/observer/progress.h"

#include <pthread.h>

/*
 * One for each slot of the page. The last stands for untracked sends, whose communicator is
 * unknown.
 */
#define COMMUNICATORS PAGE_SLOTS
#define COMMUNICATOR_UNTRACKED (COMMUNICATORS - 1)

struct communicator {
    struct throttle throttle; /* the send path uses it without the lock */
    uint8_t index;
    uint64_t id_bits; /* as in a context, plus one; 0 while closed */
    const void
        *sole_sender; /* stands for the first thread that sent, which is mostly the only one */
    struct progress progress;

    /*
     * The lock is taken when an op starts or ends, and for a chunk only while a report is due. It
     * is never held across a wait. The thread that launches kernels contends for it, and with PXN
     * so do the proxy threads of other ranks.
     */
    pthread_mutex_t lock;
    struct enqueued_set enqueued;
    struct active_set active;
};

extern struct communicator *communicators[COMMUNICATORS];

/* NULL if no communicator has had this index. It may have been closed. */
static inline struct communicator *communicator_at(unsigned index)
{
    /* Pairs with the release of a new communicator. */
    return load_acquire(&communicators[index % COMMUNICATORS]);
}

/* NULL if the op or step has no active collective, or has outlived it. */
static inline struct active_collective *
communicator_find_collective(struct communicator *communicator, union handle handle)
{
    if (!active_has_place(handle))
        return NULL;

    struct active_collective *collective = &communicator->active.entries[handle.op.collective];

    return load_relaxed(&collective->generation) == handle.op.generation ? collective : NULL;
}

/* The counts of a send's peer. Its step has the entry itself, unless it has a connection's. */
static inline struct page_peer *communicator_send_peer(struct communicator *communicator,
                                                       union handle step)
{
    const struct connection *connection =
        &communicator->active.connections.entries[step.op.connection];

    return &communicator->progress.shared
                ->peers[active_has_place(step) ? load_relaxed(&connection->peer_entry)
                                               : step.op.connection];
}

/* Call after client_start(). NULL, after a warning, if the communicator must run uncoordinated. */
struct communicator *communicator_open(uint64_t id, uint32_t rank, uint32_t size);

/* Returns whether it was the last one open. */
bool communicator_close(struct communicator *communicator);

/* COMMUNICATOR_UNTRACKED does not count. */
bool communicator_is_any_open(void);

union handle communicator_context(const struct communicator *communicator);

/* The open communicator that made this context, or NULL. */
struct communicator *communicator_of_own(union handle context);

/* Our rank of the communicator that another process made this context for, or NULL. */
struct communicator *communicator_of_foreign(union handle context);

/*
 * The stand-in communicator of untracked sends, opened on first use. NULL if there is no page or no
 * room.
 */
struct communicator *communicator_of_untracked(void);
