/* One channel's share of a collective, and the algorithms that carry it out, in a fiber. */
#pragma once

#include "testbed/emulator/kernel/channel.h"
#include "testbed/emulator/kernel/function.h"

struct share {
    const struct channel *channel;
    struct function function;
    const char *input; /* at the start of the share */
    char *output;
    int64_t bytes;
    int64_t chunk_bytes;
    int64_t rank_bytes; /* from one rank's part to the next, in a buffer that is gathered or
                           scattered */
    int64_t root;
    bool is_registered;
    bool is_alone_on_host; /* every host has one rank */
};

void ring_run(const struct share *share);
void tree_run(const struct share *share);
void pat_run(const struct share *share);

/* Broadcasts from several roots, which NCCL merges. `works` is an array of ncclDevWorkBcast. */
void ring_run_broadcasts(const struct channel *channel, struct function function, const char *works,
                         size_t count);
