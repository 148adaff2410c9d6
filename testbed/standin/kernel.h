/*
 * What the GPU does for one channel of one collective: it takes chunks from its predecessor, adds
 * its own data, and passes them on, in the order of NCCL's ring kernels. It also checks every word
 * of the result.
 *
 * A rank's word is its weight times a pattern that depends on the place and the collective. So a
 * sum can be checked without being stored, and a buffer of any size takes no memory.
 */
#pragma once

#include "common/base/collective.h"
#include "common/base/error.h"
#include "testbed/standin/fifo.h"

static inline uint64_t divide_up(uint64_t amount, uint64_t parts)
{
    return (amount + parts - 1) / parts;
}

/* Set the members above `moves` and zero the rest. One thread uses a kernel. */
struct kernel {
    /* A ring or a chain. One transfer between two ranks is a broadcast on a chain of two. */
    enum collective_kind kind;
    uint32_t size;
    uint32_t position;
    uint64_t salt;        /* the same on every rank, and different for each collective */
    uint64_t block_words; /* a ring passes `size` blocks around; a chain passes one along */
    uint32_t slot_words;
    struct fifo *input;  /* may be NULL if it never receives */
    struct fifo *output; /* may be NULL if it never sends */

    uint64_t moves; /* made so far */
};

/* How many chunks it will take from `input`, and put into `output`. */
uint64_t kernel_receives(const struct kernel *kernel);
uint64_t kernel_sends(const struct kernel *kernel);

bool kernel_is_done(const struct kernel *kernel);

/* Goes as far as its buffers allow, and sets `*moved` if that is anywhere. Fails on wrong data. */
bool kernel_advance(struct kernel *kernel, bool *moved, struct error *error);
