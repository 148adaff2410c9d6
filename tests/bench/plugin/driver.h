/*
 * The least of NCCL, and of an agent, that makes the built plugin do all its work. Any failure ends
 * the program.
 */
#pragma once

#include "plugin/nccl/net.h"
#include "plugin/nccl/profiler.h"

#define CHUNK_BYTES ((size_t)512 * 1024)

struct driver {
    const struct nccl_net_v11 *net;
    const struct nccl_profiler_v5 *profiler;
    void *net_context; /* NULL where NCCL would keep its own transport */
    void *context;
    void *sender;
};

_Noreturn void driver_fail(const char *what);

#define require(holds, what) ((holds) ? (void)0 : driver_fail(what))

/* The table of the mock vendor, which NCCL_NET_PLUGIN or else TACTUS_TRANSPORT names. */
const struct nccl_net_v11 *driver_load_vendor(bool is_sink);

/* Listens as an agent at TACTUS_AGENT. */
void driver_listen(void);

/* Takes whatever the plugin has sent to that agent. */
void driver_drain(void);

/* Starts a rank of a new communicator. It has no connection yet. */
struct driver driver_start(const char *plugin);

/* Launches an all-reduce, and starts its one send operation. */
void *driver_start_op(const struct driver *driver, size_t chunk_bytes, int steps);

/* All of NCCL's calls for a step up to `isend`. Returns the step's handle. */
static inline void *driver_offer(const struct driver *driver, void *op, int number)
{
    struct nccl_event_v5 event;
    union nccl_state_arguments arguments = {0};
    void *step;

    event.type = NCCL_EVENT_PROXY_STEP;
    event.parent = op;
    event.details.proxy_step.step = number;
    driver->profiler->start_event(driver->context, &step, &event);
    driver->profiler->record_state(step, NCCL_STATE_SEND_GPU_WAIT, &arguments);
    driver->profiler->record_state(step, NCCL_STATE_SEND_PEER_WAIT, &arguments);
    return step;
}

/* And those after it. */
static inline void driver_complete(const struct driver *driver, void *step, size_t bytes)
{
    union nccl_state_arguments arguments = {bytes};

    driver->profiler->record_state(step, NCCL_STATE_SEND_WAIT, &arguments);
    driver->profiler->stop_event(step);
}
