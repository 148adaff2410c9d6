/*
 * The process's communicators: for each rank of one, its slot in the page and what is in flight.
 * Their memory is reused but never freed, so a handle that outlives its communicator is harmless.
 * Any thread may call.
 */
#pragma once

#include "plugin/client/throttle.h"
#include "plugin/observer/active.h"
#include "plugin/observer/hot_path.h"

#include <pthread.h>

/* One for each slot. The last stands for the sends that belong to no communicator that we know. */
#define COMMUNICATORS PAGE_SLOTS
#define COMMUNICATOR_UNTRACKED (COMMUNICATORS - 1)

struct communicator {
    struct throttle throttle; /* the send path uses it without the lock */
    uint8_t index;
    uint64_t id_bits; /* as in a context, plus one; 0 while closed */

    /*
     * Taken at the boundaries of ops, and for chunks only until the NICs of a collective's
     * connections are known; never across a wait. It is contended by the launching thread and, with
     * PXN, by the proxy threads of other ranks.
     */
    pthread_mutex_t lock;
    struct enqueued_set enqueued_set;
    struct active_set active;
};

extern struct communicator *communicators[COMMUNICATORS];

/* NULL if no communicator has had this index. It may have been closed. */
static inline struct communicator *communicator_at(unsigned index)
{
    /* Pairs with the release of a new communicator. */
    return load_acquire(&communicators[index % COMMUNICATORS]);
}

/* NULL, after a warning, if the communicator must run uncoordinated. The client has started. */
struct communicator *communicator_open(uint64_t id, uint32_t rank, uint32_t size);

/* Returns whether it was the last. */
bool communicator_close(struct communicator *communicator);

/* Strays aside. */
bool communicator_is_any_open(void);

union handle communicator_context(const struct communicator *communicator);

/* The open communicator that made this context, or NULL. */
struct communicator *communicator_of_own(union handle context);

/* Our rank of the communicator that another process made this context for, or NULL. */
struct communicator *communicator_of_foreign(union handle context);

/* Opens it on first use. NULL if there is no page or no room. */
struct communicator *communicator_of_untracked(void);
