/*
 * The kinds of stream and of collective. The numbers are in shared pages, messages and recordings:
 * only append.
 */
#pragma once

#include "common/base/bypass.h"

#include <stdbool.h>

/* What a stream carries. */
enum stream_kind {
    STREAM_COLLECTIVES, /* a communicator's, one after another */
    STREAM_TRANSFER,    /* the bytes of one bulk transfer, such as a checkpoint */
    STREAM_KINDS,
};

enum collective_kind {
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_REDUCESCATTER,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_SENDRECV,
    COLLECTIVE_KINDS,
};

/* Whether NCCL makes it of sends and receives, each of whose sizes only two ranks know. */
static inline bool collective_is_p2p(enum collective_kind kind)
{
    return kind == COLLECTIVE_ALLTOALL || kind == COLLECTIVE_SENDRECV;
}

static inline bool collective_has_root(enum collective_kind kind)
{
    return kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_REDUCE;
}

/* Whether a rank's first send waits for no receive, whatever the algorithm. */
static inline bool collective_sends_first(enum collective_kind kind)
{
    return collective_is_p2p(kind) || kind == COLLECTIVE_ALLGATHER ||
           kind == COLLECTIVE_REDUCESCATTER;
}

/* The plugin can report only the values of enum bypass_reason that are below this. */
#define COLLECTIVE_BYPASSES (BYPASS_REGISTERED + 1)

/* The name in scenarios and JSON, such as "allreduce". */
const char *collective_name(enum collective_kind kind);

bool collective_from_name(const char *name, enum collective_kind *kind);
