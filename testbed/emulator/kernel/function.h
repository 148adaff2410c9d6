/* NCCL's device functions: what the number that a batch of work carries stands for. */
#pragma once

#include "testbed/emulator/kernel/protocol.h"

#include <stddef.h>

/* In the order of NCCL's table. */
enum kind {
    SEND_RECEIVE,
    ALL_GATHER,
    BROADCAST,
    BROADCASTS,
    ALL_REDUCE,
    REDUCE,
    REDUCE_SCATTER
};

/* The others are NVLS and CollNet. */
enum algorithm {
    ALGORITHM_OTHER,
    ALGORITHM_TREE,
    ALGORITHM_RING,
    ALGORITHM_PAT
};

struct function {
    enum kind kind;
    enum algorithm algorithm;
    enum protocol protocol;
    int reduction; /* as ncclDevRedOp_t */
    int type;      /* as ncclDataType_t; bytes where nothing is reduced */
};

/* Keeps libnccl's table of each function's number. False if no known release has so many rows. */
bool function_adopt_table(const int *numbers, size_t rows);

struct function function_find(int64_t number);

int64_t function_element_bytes(const struct function *function);

/* `result` may be either of the others. Gives up on all but sums of the types that C has. */
void function_reduce(const struct function *function, void *result, const void *a, const void *b,
                     int64_t bytes);
