/*
 * One rank of one stand-in communicator, with a proxy thread of its own, as in NCCL. Unlike NCCL's,
 * the proxy sleeps when it has nothing to do, so that many can share a core. It also runs the
 * kernels. All calls come from the rank's main thread.
 *
 * After a failure the process must exit: the proxy may still be running, and nothing is released.
 */
#pragma once

#include "testbed/standin/work.h"
#include "testbed/training/training.h"

struct communicator;

struct communicator_plan {
    const struct training *training;
    const struct plugins *plugins;
    const struct connections *connections;
    uint32_t group;
    uint32_t set;
    uint32_t channels;
    struct session_identity identity;
};

/* A collective in flight. The caller owns it, and may enqueue it again after waiting for it. */
struct queued_collective {
    struct work work;
    struct queued_collective *next;
    bool is_done;
    int64_t done_ns;
};

/* Every rank of the communicator must call this. It returns once all connections are up. */
struct communicator *communicator_join(const struct communicator_plan *plan, struct error *error);

/* Wait for every collective first. */
void communicator_leave(struct communicator *communicator);

bool communicator_enqueue(struct communicator *communicator, struct queued_collective *collective,
                          enum collective_kind kind, uint64_t bytes, struct error *error);
bool communicator_wait(struct communicator *communicator, struct queued_collective *collective,
                       struct error *error);
