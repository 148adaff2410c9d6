/*
 * What each rank puts into a collective, and so what it must get out. Elements are 32-bit unsigned
 * integers, whose sums are exact in any order. Nothing here needs a GPU.
 */
#pragma once

#include "common/base/collective.h"

#include <stddef.h>
#include <stdint.h>

/* One rank's part in one collective. The root, where there is one, is at position 0. */
struct part {
    enum collective_kind kind;
    uint32_t position;
    uint32_t size;
    uint64_t bytes; /* one rank's whole buffer */
};

/* Element `index` of the input of the job's rank `rank`, in every collective. */
uint32_t expected_input(uint32_t rank, size_t index);

/* The count that NCCL is given: of the whole buffer or, where it is split, of one share. */
size_t expected_count(const struct part *part);

/* The elements that this rank receives; 0 for some ranks of a reduce or a sendrecv. */
size_t expected_output_count(const struct part *part);

/* `ranks` are the job's ranks at each position. */
uint32_t expected_output(const struct part *part, const uint32_t *ranks, size_t index);
