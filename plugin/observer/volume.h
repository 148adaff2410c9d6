/*
 * The arithmetic of NCCL's algorithms: how many bytes a task puts on each of its connections.
 *
 * A volume is all of that for one task, packed to fit its handle, since the process that sends
 * the bytes may not be the one that enqueued the task.
 */
#pragma once

#include "common/base/collective.h"
#include "plugin/nccl/profiler.h"

struct collective_size {
    enum collective_kind kind; /* COLLECTIVE_KINDS for a function that is unknown to us */
    uint64_t bytes;            /* of one rank's whole buffer */
};

struct collective_size volume_size(const char *function, size_t count, const char *datatype,
                                   uint32_t ranks);
uint64_t volume_bytes(size_t count, const char *datatype);

/* False where switches or NVLink do the work, so that the net transport sends nothing. */
bool volume_uses_net(const struct nccl_collective_event *event);

uint32_t volume_of_collective(const struct nccl_collective_event *event,
                              struct collective_size size, uint32_t ranks);
uint32_t volume_of_p2p(const struct nccl_p2p_event *event);

/* What one send op puts on the wire. */
struct op_bytes {
    double expected; /* the bound, where arithmetic cannot tell */
    double bound;    /* steps times chunk size, which overstates a partial chunk */
};

/* `rank` is the sender's. */
struct op_bytes volume_of_op(uint32_t volume, enum collective_kind kind,
                             const struct nccl_proxy_op_event *op, uint32_t rank, uint32_t ranks);
