#include "plugin/exports/chain.h"

#include "plugin/exports/tickets.h"
#include "plugin/nccl/library.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"
#include "plugin/observer/observer.h"

#include <pthread.h>

#define PROFILER_FAMILY "ncclProfiler"

#define V4_EVENTS (2 * NCCL_EVENT_NET_PLUGIN - 1)
#define V5_EVENTS (2 * NCCL_EVENT_KERNEL_LAUNCH - 1)

bool chain_is_loaded;

static struct {
    pthread_mutex_t lock; /* over loading, and over the second profiler's `init` */
    bool has_tried;
    bool has_warned;
    const struct nccl_profiler_v4 *v4; /* exactly one of these is set */
    const struct nccl_profiler_v5 *v5;
    int mask; /* the second profiler writes this, whenever it likes */
    int own_mask;
    int *nccl_mask;
} chain = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool load(const char *name, int version, struct error *error)
{
    bool is_absent;
    void *library = library_open("libnccl-profiler", name, &is_absent, error);

    if (!library)
        return false;
    chain.v5 = version >= 5 ? library_symbol(library, PROFILER_FAMILY, 5) : NULL;
    chain.v4 = chain.v5 ? NULL : library_symbol(library, PROFILER_FAMILY, 4);
    if (!chain.v5 && !chain.v4)
        return error_set(error, "it does not offer profiler %s", version >= 5 ? "v4 or v5" : "v4");
    if (!tickets_create())
        return error_no_memory(error);
    logger_info("chaining the profiler %s", chain.v5 ? chain.v5->name : chain.v4->name);
    return true;
}

static void load_once(int version)
{
    const char *name = setting_text("TACTUS_PROFILER");
    struct error error;

    if (chain.has_tried || !name)
        return;
    chain.has_tried = true;
    if (load(name, version, &error))
        store_release(&chain_is_loaded, true);
    else
        logger_warn("cannot chain TACTUS_PROFILER=%s: %s; the job runs without it", name,
                    error.text);
}

static int second_mask(void)
{
    return load_relaxed(&chain.mask) & (chain.v5 ? V5_EVENTS : V4_EVENTS);
}

static void merge_masks(void)
{
    int *nccl_mask = load_relaxed(&chain.nccl_mask);
    const int merged = load_relaxed(&chain.own_mask) | second_mask();

    if (load_relaxed(nccl_mask) != merged)
        store_relaxed(nccl_mask, merged);
}

static void *init_second(void *context, const struct chain_communicator *communicator)
{
    const struct chain_communicator *c = communicator;
    struct ticket ticket = {0};
    const enum nccl_result result =
        chain.v5 ? chain.v5->init(&ticket.context, c->id, &chain.mask, c->name, c->nodes, c->ranks,
                                  c->rank, c->logger)
                 : chain.v4->init(&ticket.context, &chain.mask, c->name, c->id, c->nodes, c->ranks,
                                  c->rank, c->logger);

    /* A profiler may keep a NULL context, so the handle is what marks the ticket as good. */
    ticket.handle = &chain;
    if (result == NCCL_SUCCESS)
        return tickets_issue(TICKET_CONTEXT, context, ticket);
    if (!chain.has_warned)
        logger_warn("the profiler in TACTUS_PROFILER failed to start (error %d); the communicator "
                    "runs without it",
                    (int)result);
    chain.has_warned = true;
    return context;
}

void *chain_init(void *context, int own_mask, int *nccl_mask, int version,
                 const struct chain_communicator *communicator)
{
    pthread_mutex_lock(&chain.lock);
    store_relaxed(&chain.own_mask, own_mask);
    store_relaxed(&chain.nccl_mask, nccl_mask);
    load_once(version);
    if (chain_is_active()) {
        context = init_second(context, communicator);
        merge_masks();
    } else {
        store_relaxed(nccl_mask, own_mask);
    }
    pthread_mutex_unlock(&chain.lock);
    return context;
}

void chain_finalize(void *context)
{
    const struct ticket ticket = tickets_find(context);

    tickets_release(context);
    /* NCCL, too, leaves a NULL context unfinalized. */
    if (ticket.context)
        (chain.v5 ? chain.v5->finalize : chain.v4->finalize)(ticket.context);
}

/* The bits of a mask that make NCCL deliver an event: its own, and those of its descendants. */
static uint64_t bits_that_bring(uint64_t type)
{
    const uint64_t step = NCCL_EVENT_PROXY_STEP | NCCL_EVENT_NET_PLUGIN;
    const uint64_t below_task = NCCL_EVENT_PROXY_OP | step | NCCL_EVENT_KERNEL_CHANNEL;

    switch (type) {
    case NCCL_EVENT_PROXY_STEP:
    case NCCL_EVENT_PROXY_OP:
        return type | step;
    case NCCL_EVENT_COLLECTIVE:
    case NCCL_EVENT_P2P:
        return type | below_task;
    case NCCL_EVENT_GROUP:
        return type | NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P | below_task;
    case NCCL_EVENT_COLLECTIVE_API:
        return type | NCCL_EVENT_COLLECTIVE | below_task;
    case NCCL_EVENT_P2P_API:
        return type | NCCL_EVENT_P2P | below_task;
    case NCCL_EVENT_GROUP_API:
        return V5_EVENTS & ~(uint64_t)NCCL_EVENT_PROXY_CONTROL;
    default:
        return type;
    }
}

static enum ticket_kind ticket_kind_of(uint64_t type)
{
    if (type == NCCL_EVENT_PROXY_OP)
        return TICKET_OP;
    if (type & (NCCL_EVENT_PROXY_STEP | NCCL_EVENT_PROXY_CONTROL | NCCL_EVENT_KERNEL_CHANNEL |
                NCCL_EVENT_NET_PLUGIN))
        return TICKET_BRIEF;
    return TICKET_TASK;
}

/* Gives the event the second profiler's own handles for its parents. */
static void *start_second(void *context, struct nccl_event_v5 event, void *parent)
{
    void **group = event.type == NCCL_EVENT_COLLECTIVE ? &event.collective.group : NULL;
    void *handle = NULL;

    if (event.type == NCCL_EVENT_P2P)
        group = &event.p2p.group;
    if (group)
        *group = tickets_find(*group).handle;
    event.parent = parent;
    if (chain.v5) {
        chain.v5->start_event(context, &handle, &event);
    } else if (event.type & V4_EVENTS) {
        struct nccl_event_v4 older = {(uint8_t)event.type, group ? *group : parent, event.rank,
                                      event.details};

        chain.v4->start_event(context, &handle, &older);
    }
    return handle;
}

void *chain_start(void *context, void *handle, const struct nccl_event_v5 *event)
{
    const bool is_relayed =
        event->type == NCCL_EVENT_PROXY_OP && observer_is_relayed(&event->details.proxy_op);
    /* A relayed operation's parent, and its context, are in another process's tables. */
    const struct ticket parent = is_relayed ? (struct ticket){0} : tickets_find(event->parent);
    struct ticket ticket = is_relayed ? (struct ticket){0} : tickets_find(context);

    merge_masks();
    /* A step's handle starts as a copy of its operation's, ticket and all. */
    handle = tickets_strip(handle);
    if (!((uint64_t)second_mask() & bits_that_bring(event->type)))
        return handle;
    if (!ticket.handle && parent.handle && ticket_kind_of(event->type) == TICKET_BRIEF)
        ticket = parent;
    if (!ticket.handle && is_relayed)
        ticket = tickets_find_stand_in(context);
    if (!ticket.handle)
        return handle;
    ticket.handle = start_second(ticket.context, *event, parent.handle);
    return ticket.handle ? tickets_issue(ticket_kind_of(event->type), handle, ticket) : handle;
}

void chain_stop(void *handle)
{
    const struct ticket ticket = tickets_find(handle);

    tickets_release(handle);
    if (ticket.handle)
        (chain.v5 ? chain.v5->stop_event : chain.v4->stop_event)(ticket.handle);
}

void chain_record(void *handle, int state, union nccl_state_arguments *arguments)
{
    const struct ticket ticket = tickets_find(handle);

    if (ticket.handle)
        (chain.v5 ? chain.v5->record_state : chain.v4->record_state)(ticket.handle, state,
                                                                     arguments);
}
