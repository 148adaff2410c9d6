/*
 * Loads the plugins into a stand-in rank, and calls the profiler as NCCL 2.28 does. A process
 * loads them once, before it starts a thread, and never unloads them.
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

/* The plugins as one rank of one communicator has set them up. Any thread may use it. */
struct session {
    const struct nccl_net_v11 *net;
    const struct nccl_profiler_v5 *profiler;
    void *net_context;
    void *profiler_context;
    int rank;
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

/* NULL where the profiler has not asked for the event, or wants to hear no more of it. */
void *session_start_event(const struct session *session, struct nccl_event_v5 *event);

/* These pass over a NULL handle. */
void session_record_state(const struct session *session, void *handle, enum nccl_event_state state,
                          size_t transfer_bytes);
void session_stop_event(const struct session *session, void *handle);

/* Turns what a net call returned into our error convention. */
bool session_check(enum nccl_result result, const char *call, struct error *error);
