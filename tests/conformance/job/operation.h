/*
 * One collective of floats, with buffers of its own and a result that can be checked. The buffers
 * are read and written directly, which only an emulated GPU allows.
 */
#pragma once

#include "tests/conformance/job/rank.h"

#include <stddef.h>

enum kind {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,       /* from rank 0 */
    REDUCE,          /* to rank 0 */
    BROADCASTS,      /* a part from each rank, in a group */
    ALL_TO_ALL,      /* as sends and receives */
    ALL_TO_ALL_CALL, /* ncclAlltoAll(), where NCCL has it */
    SHIFT,           /* to the next rank */
    KINDS
};

struct operation {
    const struct team *team;
    enum kind kind;
    size_t count; /* of the larger buffer */
    float *input;
    float *output;
    void *registrations[2];
};

enum kind kind_named(const char *name);

/* The size is rounded down to a whole number of floats for each rank. */
struct operation operation_create(const struct team *team, enum kind kind, int64_t bytes);
void operation_register(struct operation *operation);
void operation_destroy(const struct operation *operation);

int64_t operation_bytes(const struct operation *operation);
bool operation_is_p2p(const struct operation *operation);

void operation_launch(const struct operation *operation);

/* Fails at the first wrong element. Clears the output, so that it cannot pass twice. */
void operation_check(const struct operation *operation);
