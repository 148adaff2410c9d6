#include "plugin/observer/communicator.h"

#include "plugin/client/client.h"
#include "plugin/nccl/logger.h"
#include "plugin/observer/gpus.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct communicator *communicators[COMMUNICATORS];

static bool is_taken[COMMUNICATORS];
static int open_count;

static struct communicator *open_at(uint8_t index, uint64_t id, uint32_t rank, uint32_t size,
                                    uint32_t gpu)
{
    struct communicator *communicator = communicator_at(index);
    const bool is_new = !communicator;
    struct page_slot *slot = NULL;

    if (is_new) {
        communicator = calloc(1, sizeof *communicator);
        if (!communicator)
            return NULL;
        communicator->index = index;
        pthread_mutex_init(&communicator->lock, NULL);
    }
    pthread_mutex_lock(&communicator->lock);
    if (enqueued_reset(&communicator->enqueued, rank, size))
        slot = client_open_slot(id, rank, size, gpu);
    if (slot) {
        communicator->throttle = (struct throttle){.page = client_page(), .slot = slot};
        store_relaxed(&communicator->sole_sender, NULL);
        active_reset(&communicator->active, slot);
        progress_reset(&communicator->progress, &slot->progress, &client_page()->gpus[gpu]);
        /* Orders all of the above before another thread's finding the communicator. */
        store_release(&communicator->id_bits, HANDLE_FIELD(id, HANDLE_COMMUNICATOR_ID_BITS) + 1);
    }
    pthread_mutex_unlock(&communicator->lock);
    if (slot) {
        store_release(&communicators[index], communicator);
        return communicator;
    }
    if (is_new) {
        free(communicator->enqueued.seen);
        free(communicator);
    }
    return NULL;
}

struct communicator *communicator_open(uint64_t id, uint32_t rank, uint32_t size)
{
    static bool has_warned;
    const uint32_t gpu = gpus_find_current(client_page());

    for (uint8_t index = 0; index < COMMUNICATOR_UNTRACKED; index++) {
        if (fetch_and_store(&is_taken[index], true))
            continue;

        struct communicator *communicator = open_at(index, id, rank, size, gpu);

        if (communicator) {
            fetch_and_add(&open_count, 1);
            return communicator;
        }
        store_release(&is_taken[index], false);
        break;
    }
    if (!fetch_and_store(&has_warned, true))
        logger_warn("no room for communicator %016" PRIx64 " (a process can have %d), so it runs "
                    "uncoordinated",
                    id, COMMUNICATOR_UNTRACKED);
    return NULL;
}

bool communicator_close(struct communicator *communicator)
{
    pthread_mutex_lock(&communicator->lock);
    store_relaxed(&communicator->id_bits, 0);
    active_reset(&communicator->active, NULL);
    pthread_mutex_unlock(&communicator->lock);
    client_close_slot(communicator->throttle.slot);
    store_release(&is_taken[communicator->index], false);
    return fetch_and_add(&open_count, -1) == 1;
}

bool communicator_is_any_open(void)
{
    return load_relaxed(&open_count) > 0;
}

union handle communicator_context(const struct communicator *communicator)
{
    union handle handle = {0};

    handle.context.type = HANDLE_CONTEXT;
    handle.context.communicator = HANDLE_FIELD(communicator->index, HANDLE_COMMUNICATOR_BITS);
    handle.context.id =
        HANDLE_FIELD(load_relaxed(&communicator->id_bits) - 1, HANDLE_COMMUNICATOR_ID_BITS);
    return handle;
}

static inline struct communicator *match(unsigned index, union handle context)
{
    struct communicator *communicator = communicator_at(index);
    const bool is_context = context.any.type == HANDLE_CONTEXT || context.any.type == HANDLE_GROUP;

    if (is_context && communicator &&
        load_acquire(&communicator->id_bits) == (uint64_t)context.context.id + 1)
        return communicator;
    return NULL;
}

struct communicator *communicator_of_own(union handle context)
{
    return match(context.context.communicator, context);
}

struct communicator *communicator_of_foreign(union handle context)
{
    struct communicator *communicator = NULL;

    for (unsigned index = 0; index < COMMUNICATOR_UNTRACKED && !communicator; index++)
        communicator = match(index, context);
    return communicator;
}

OFF_PATH static struct communicator *open_untracked(void)
{
    bool *is_tried = &is_taken[COMMUNICATOR_UNTRACKED];

    if (load_relaxed(is_tried) || !client_page() || fetch_and_store(is_tried, true))
        return NULL;

    /* To the agent it is a communicator of one rank, which needs an id that no other has. */
    const uint64_t id = (uint64_t)clock_now_ns() ^ (uint64_t)getpid() << 40;

    return open_at(COMMUNICATOR_UNTRACKED, id, 0, 1, PAGE_GPUS - 1);
}

struct communicator *communicator_of_untracked(void)
{
    struct communicator *untracked = communicator_at(COMMUNICATOR_UNTRACKED);

    return untracked ? untracked : open_untracked();
}
