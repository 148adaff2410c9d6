/*
 * Loads the plugins and calls them as NCCL 2.28 does, for stand-in ranks and for benchmarks. A
 * process loads them once, before it starts a thread, and never unloads them.
 */
#pragma once

#include "common/base/error.h"
#include "plugin/nccl/net.h"
#include "plugin/nccl/profiler.h"
#include "testbed/options.h"

struct plugins {
    const struct nccl_net_v11 *net;
    const struct nccl_profiler_v5 *profiler;
    nccl_logger *logger;
};

/* Also sets TACTUS_TRANSPORT and NCCL_NET_PLUGIN. */
bool plugins_load(struct plugins *plugins, const struct rank_options *options, struct error *error);

/* The latest warning that a plugin gave on this thread, or "". */
const char *plugins_last_warning(void);

/* The plugins as one rank of one communicator has set them up. Any thread may use it. */
struct session {
    const struct nccl_net_v11 *net;
    const struct nccl_profiler_v5 *profiler;
    void *net_context;
    void *profiler_context;
    int rank;
    pid_t pid;
};

struct session_identity {
    uint64_t communicator;
    int hosts;
    int ranks;
    int rank;
};

bool session_open(struct session *session, const struct plugins *plugins,
                  const struct session_identity *identity, struct error *error);
void session_close(struct session *session);

/* Each returns the event's handle, or NULL where the profiler does not want the event. */
void *session_start_group(const struct session *session);
void *session_start_collective(const struct session *session, void *group,
                               struct nccl_collective_event details);
void *session_start_p2p(const struct session *session, void *group, struct nccl_p2p_event details);
void *session_start_op(const struct session *session, void *collective,
                       struct nccl_proxy_op_event details);
void *session_start_step(const struct session *session, void *op, int number);

/* These two ignore a NULL handle. They are inline so that the benchmarks time only the plugin. */
static inline void session_record_state(const struct session *session, void *handle,
                                        enum nccl_event_state state, size_t transfer_bytes)
{
    union nccl_state_arguments arguments = {.transfer_bytes = transfer_bytes};

    if (handle)
        session->profiler->record_state(handle, (int)state, &arguments);
}

static inline void session_stop_event(const struct session *session, void *handle)
{
    if (handle)
        session->profiler->stop_event(handle);
}

/* Turns what a net call returned into our error convention. */
bool session_check(enum nccl_result result, const char *call, struct error *error);
