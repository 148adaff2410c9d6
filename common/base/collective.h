/*
 * The kinds of collective. The numbers are in shared pages, messages and recordings: only append.
 */
#pragma once

#include <stdbool.h>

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

/* Why a collective's sends cannot be paced. */
enum collective_bypass {
    BYPASS_NONE,
    BYPASS_NOT_INTERCEPTED, /* they do not pass through the plugin's `isend` */
    BYPASS_REGISTERED,      /* they are whole registered buffers */
    COLLECTIVE_BYPASSES,
};

/* The name in scenarios and JSON, such as "allreduce". */
const char *collective_name(enum collective_kind kind);

bool collective_from_name(const char *name, enum collective_kind *kind);
