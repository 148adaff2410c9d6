/* The tags that one end of a connection has met, and how many messages each has had. */
#pragma once

#include "plugin/transport/host/fault.h"

#include <stdint.h>

/* On one connection. NCCL's are the ranks of one host. */
#define MAX_TAGS 16

/* A zeroed one has met none. */
struct tags {
    int count;
    struct {
        int tag;
        uint32_t sequence; /* of its next message */
    } items[MAX_TAGS];
};

/* The tag's place, which it is given if it is new. With too many, raises the fault and gives -1. */
static inline int tags_find(struct tags *tags, int tag, struct fault *fault)
{
    for (int i = 0; i < tags->count; i++) {
        if (tags->items[i].tag == tag)
            return i;
    }
    if (tags->count == MAX_TAGS) {
        fault_raise(fault, NCCL_INVALID_USAGE,
                    "more than %d tags share the connection; set NCCL_NET_SHARED_COMMS=0",
                    MAX_TAGS);
        return -1;
    }
    tags->items[tags->count].tag = tag;
    return tags->count++;
}
