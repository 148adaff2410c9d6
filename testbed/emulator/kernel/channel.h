/* One channel of a communicator, which a block of the GPU's threads would serve. */
#pragma once

#include "testbed/emulator/libnccl/layout.h"

struct channel {
    int64_t number;
    int64_t rank;
    int64_t ranks;
    const void *comm; /* NCCL's own structs, which `layout` describes */
    void *state;
};

static inline int64_t channel_value(const struct channel *channel, struct member member)
{
    return member_value(channel->state, member);
}
