/*
 * Gives each collective of a communicator an id on which its ranks agree without talking.
 *
 * A running count would not do. NCCL announces the replay of a CUDA graph's kernel only on the
 * ranks that use the network in it, which for a small collective are few, and its own sequence
 * numbers stand still. But a rank that sees one collective of some shape (kind, size, root and
 * channels) sees all of that shape, so those are what we count.
 *
 * A group of sends and receives has no shape that ranks share, and not every rank takes part. Such
 * groups are counted from the last collective that the application called, so that ranks which have
 * made unlike numbers of them agree again after it.
 *
 * A zeroed numbering is ready for use. Calls on one must not overlap.
 */
#pragma once

#include <stdint.h>

/* Shapes, and captured groups, that are counted at once. */
#define NUMBERING_SHAPES 1024

struct numbering {
    uint64_t collective_calls;
    uint32_t p2p_groups; /* since the last of those */
    struct shape_count {
        uint32_t shape; /* 0 where unused */
        uint32_t count;
    } shapes[NUMBERING_SHAPES];
};

/* The id of the next collective of this shape. */
uint32_t numbering_next(struct numbering *numbering, uint64_t shape);

void numbering_note_collective_call(struct numbering *numbering);

/* Counts a group of sends and receives, and returns its id. */
uint32_t numbering_next_p2p(struct numbering *numbering);
