/*
 * The profiler's tables: each version of the interface, in terms of the observer and the chain.
 * No call fails, because NCCL treats a profiler's failure differently in each release.
 */
#include "plugin/nccl/profiler.h"
#include "plugin/exports/chain.h"
#include "plugin/exports/export.h"
#include "plugin/nccl/library.h"
#include "plugin/nccl/logger.h"
#include "plugin/observer/hot_path.h"
#include "plugin/observer/observer.h"
#include "plugin/shim/intercept.h"
#include "plugin/shim/shim.h"

static enum nccl_result init(void **context, int *mask, int version,
                             const struct chain_communicator *communicator)
{
    int own_mask;

    logger_set(communicator->logger);

    void *own = observer_init(communicator->id, communicator->rank, communicator->ranks, &own_mask);

    if (own_mask != 0 && !shim_is_in_use())
        intercept_transports(communicator->logger);
    *context = chain_init(own, own_mask, mask, version, communicator);
    return NCCL_SUCCESS;
}

static enum nccl_result init_v4(void **context, int *mask, const char *name, uint64_t id, int nodes,
                                int ranks, int rank, nccl_logger *logger)
{
    return init(context, mask, 4,
                &(struct chain_communicator){id, name, nodes, ranks, rank, logger});
}

static enum nccl_result init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes,
                                int ranks, int rank, nccl_logger *logger)
{
    return init(context, mask, 5,
                &(struct chain_communicator){id, name, nodes, ranks, rank, logger});
}

OFF_PATH static enum nccl_result start_chained(void *context, void **handle,
                                               const struct nccl_event_v5 *event)
{
    void *own = observer_start(context, event->type, event->parent, &event->details);

    *handle = chain_start(context, own, event);
    return NCCL_SUCCESS;
}

/* The chain speaks v5, where the group of a collective or a p2p has a field of its own. */
OFF_PATH static enum nccl_result start_chained_v4(void *context, void **handle,
                                                  const struct nccl_event_v4 *event)
{
    struct nccl_event_v5 newer = {event->type, event->parent, event->rank,
                                  .details = event->details};

    if (event->type == NCCL_EVENT_COLLECTIVE)
        newer.collective.group = event->parent;
    if (event->type == NCCL_EVENT_P2P)
        newer.p2p.group = event->parent;
    return start_chained(context, handle, &newer);
}

PER_CHUNK static enum nccl_result start_event_v4(void *context, void **handle,
                                                 struct nccl_event_v4 *event)
{
    if (chain_is_active())
        return start_chained_v4(context, handle, event);
    *handle = observer_start(context, event->type, event->parent, &event->details);
    return NCCL_SUCCESS;
}

PER_CHUNK static enum nccl_result start_event_v5(void *context, void **handle,
                                                 struct nccl_event_v5 *event)
{
    if (chain_is_active())
        return start_chained(context, handle, event);
    *handle = observer_start(context, event->type, event->parent, &event->details);
    return NCCL_SUCCESS;
}

OFF_PATH static enum nccl_result stop_chained(void *handle)
{
    chain_stop(handle);
    observer_stop(handle);
    return NCCL_SUCCESS;
}

PER_CHUNK static enum nccl_result stop_event(void *handle)
{
    if (chain_is_active())
        return stop_chained(handle);
    observer_stop(handle);
    return NCCL_SUCCESS;
}

OFF_PATH static enum nccl_result record_chained(void *handle, int state,
                                                union nccl_state_arguments *arguments)
{
    chain_record(handle, state, arguments);
    observer_record(handle, state, arguments);
    return NCCL_SUCCESS;
}

PER_CHUNK static enum nccl_result record_state(void *handle, int state,
                                               union nccl_state_arguments *arguments)
{
    if (chain_is_active())
        return record_chained(handle, state, arguments);
    observer_record(handle, state, arguments);
    return NCCL_SUCCESS;
}

static enum nccl_result finalize(void *context)
{
    if (chain_is_active())
        chain_finalize(context);
    observer_finalize(context);
    return NCCL_SUCCESS;
}

EXPORT struct nccl_profiler_v4 ncclProfiler_v4 = {
    LIBRARY_OWN_NAME, init_v4, start_event_v4, stop_event, record_state, finalize,
};

EXPORT struct nccl_profiler_v5 ncclProfiler_v5 = {
    LIBRARY_OWN_NAME, init_v5, start_event_v5, stop_event, record_state, finalize,
};
