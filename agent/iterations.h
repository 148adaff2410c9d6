/*
 * Finds where a worker's iterations end, from what it launches.
 *
 * Layers repeat their collectives many times in an iteration, but some shape is then missing for a
 * while, as reduce-scatters are in the forward pass. The MARKER is the shape that is missing for
 * longest, and its return ends an iteration.
 */
#pragma once

#include "agent/member.h"

/* A further shape replaces the one that has been missing for longest. */
#define ITERATION_SHAPES 16

struct seen_shape {
    uint64_t key; /* of the shape and its communicator */
    int64_t launched_ns;
};

struct shape_absence {
    uint64_t key;
    int64_t length_ns; /* 0 where there is none */
};

/* A zeroed one has seen nothing. */
struct iteration_finder {
    struct seen_shape shapes[ITERATION_SHAPES];
    struct shape_absence marker;
    struct shape_absence runner_up; /* the longest other, since the marker returned */
    int64_t large_absence_ns;       /* of the latest marker that was a large collective */
    int64_t returned_ns;            /* when the marker last did, or was chosen */
    int64_t marked_ns;              /* when an iteration last ended */
    int64_t searching_until_ns;     /* until then a longer absence is not taken for a pause */
    int64_t pause_ns;               /* the length of the last */
    int64_t paused_ns;              /* when that ended */
};

/* Reads the launches that the rank has made since the last call. */
void iterations_read(struct iteration_finder *finder, struct rank *rank, int64_t now_ns);

/* Whether an iteration has ended since then. True also where nothing marks their ends. */
bool iterations_have_ended(const struct iteration_finder *finder, int64_t since_ns, int64_t now_ns);
