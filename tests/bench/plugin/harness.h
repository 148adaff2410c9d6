/*
 * What the plugin's benchmarks share: a rank of the testbed's stand-in for NCCL, and just enough of
 * an agent to keep the plugin's page drained. Any failure ends the program.
 */
#pragma once

#include "testbed/standin/session.h"

#define CHUNK_BYTES ((size_t)512 * 1024)

_Noreturn void harness_fail(const char *what);

#define require(holds, what) ((holds) ? (void)0 : harness_fail(what))

/* `transport` is a value of TACTUS_TRANSPORT. With "nccl", NCCL_NET_PLUGIN names the vendor. */
void harness_load(const char *plugin, const char *transport);

/* Returns that vendor's own table. The vendor must be the mock. */
const struct nccl_net_v11 *harness_find_vendor(bool is_sink);

/* Listens as an agent at TACTUS_AGENT. */
void harness_listen(void);

/* Takes whatever the plugin has sent to that agent. */
void harness_drain(void);

/* Starts a rank of a new communicator. It has no connection yet. */
struct session harness_open(void);

/* Makes both ends of a connection on the first device. */
void harness_connect(const struct session *session, void **sender, void **receiver);

struct ops {
    void *send;
    void *receive;
};

/* Announces an all-reduce as NCCL 2.28 does, and returns its two operations. */
struct ops harness_start_ops(const struct session *session, size_t chunk_bytes, int steps);

/* The profiler's calls for a step before `isend`. Returns the step's handle. */
static inline void *harness_start_step(const struct session *session, void *op, int number)
{
    void *step = session_start_step(session, op, number);

    session_record_state(session, step, NCCL_STATE_SEND_GPU_WAIT, 0);
    session_record_state(session, step, NCCL_STATE_SEND_PEER_WAIT, 0);
    return step;
}

/* The profiler's calls after `isend`. */
static inline void harness_finish_step(const struct session *session, void *step, size_t bytes)
{
    session_record_state(session, step, NCCL_STATE_SEND_WAIT, bytes);
    session_stop_event(session, step);
}
