#include "tests/conformance/job/operation.h"

#include <dlfcn.h>
#include <string.h>

/* A prime, so that a part that lands in the wrong place shows. Sums stay exact in a float. */
#define PATTERN_PERIOD 1021
#define RANK_STEP 1024

typedef ncclResult_t all_to_all_function(const void *, void *, size_t, ncclDataType_t, ncclComm_t,
                                         cudaStream_t);

enum kind kind_named(const char *name)
{
    static const char *const names[KINDS] = {
        "allreduce",  "allgather", "reducescatter", "broadcast", "reduce",
        "broadcasts", "alltoall",  "alltoall1",     "shift",
    };

    for (enum kind kind = 0; kind < KINDS; kind++) {
        if (strcmp(name, names[kind]) == 0)
            return kind;
    }
    fail("unknown step or collective \"%s\"", name);
}

static size_t input_of(size_t rank, size_t index)
{
    return index % PATTERN_PERIOD + RANK_STEP * rank;
}

struct operation operation_create(const struct team *team, enum kind kind, int64_t bytes)
{
    const size_t ranks = (size_t)team->size;
    struct operation operation = {team, kind,
                                  .count = (size_t)bytes / sizeof(float) / ranks * ranks};

    MUST(cudaMalloc((void **)&operation.input, operation.count * sizeof(float)));
    MUST(cudaMalloc((void **)&operation.output, operation.count * sizeof(float)));
    for (size_t i = 0; i < operation.count; i++) {
        operation.input[i] = (float)input_of((size_t)team->rank, i);
        operation.output[i] = -1;
    }
    return operation;
}

void operation_register(struct operation *operation)
{
    const size_t bytes = (size_t)operation_bytes(operation);
    ncclComm_t comm = operation->team->comm;

    MUST(ncclCommRegister(comm, operation->input, bytes, &operation->registrations[0]));
    MUST(ncclCommRegister(comm, operation->output, bytes, &operation->registrations[1]));
}

void operation_destroy(const struct operation *operation)
{
    for (int i = 0; i < 2; i++) {
        if (operation->registrations[i])
            MUST(ncclCommDeregister(operation->team->comm, operation->registrations[i]));
    }
    MUST(cudaFree(operation->input));
    MUST(cudaFree(operation->output));
}

int64_t operation_bytes(const struct operation *operation)
{
    return (int64_t)(operation->count * sizeof(float));
}

bool operation_is_p2p(const struct operation *operation)
{
    return operation->kind >= ALL_TO_ALL;
}

static void trade(const struct operation *operation, int to, int from, size_t start, size_t count)
{
    const struct team *team = operation->team;

    MUST(ncclSend(operation->input + start, count, ncclFloat, to, team->comm, team->stream));
    MUST(ncclRecv(operation->output + start, count, ncclFloat, from, team->comm, team->stream));
}

static void launch_as_group(const struct operation *operation)
{
    const struct team *team = operation->team;
    const size_t part = operation->count / (size_t)team->size;

    MUST(ncclGroupStart());
    for (int peer = 0; peer < team->size; peer++) {
        const size_t start = (size_t)peer * part;

        if (operation->kind == BROADCASTS)
            MUST(ncclBroadcast(operation->input, operation->output + start, part, ncclFloat, peer,
                               team->comm, team->stream));
        else if (operation->kind != SHIFT)
            trade(operation, peer, peer, start, part);
        else if (peer == team->rank)
            trade(operation, (peer + 1) % team->size, (peer + team->size - 1) % team->size, 0,
                  operation->count);
    }
    MUST(ncclGroupEnd());
}

void operation_launch(const struct operation *operation)
{
    const float *input = operation->input;
    float *output = operation->output;
    const size_t count = operation->count;
    const size_t part = count / (size_t)operation->team->size;
    ncclComm_t comm = operation->team->comm;
    cudaStream_t stream = operation->team->stream;
    all_to_all_function *all_to_all =
        operation->kind == ALL_TO_ALL_CALL ? dlsym(RTLD_DEFAULT, "ncclAlltoAll") : NULL;

    if (operation->kind == ALL_REDUCE)
        MUST(ncclAllReduce(input, output, count, ncclFloat, ncclSum, comm, stream));
    else if (operation->kind == ALL_GATHER)
        MUST(ncclAllGather(input, output, part, ncclFloat, comm, stream));
    else if (operation->kind == REDUCE_SCATTER)
        MUST(ncclReduceScatter(input, output, part, ncclFloat, ncclSum, comm, stream));
    else if (operation->kind == BROADCAST)
        MUST(ncclBroadcast(input, output, count, ncclFloat, 0, comm, stream));
    else if (operation->kind == REDUCE)
        MUST(ncclReduce(input, output, count, ncclFloat, ncclSum, 0, comm, stream));
    else if (all_to_all)
        MUST(all_to_all(input, output, part, ncclFloat, comm, stream));
    else
        launch_as_group(operation);
}

static size_t sum_of(size_t ranks, size_t index)
{
    return ranks * input_of(0, index) + RANK_STEP * ranks * (ranks - 1) / 2;
}

static size_t expected(const struct operation *operation, size_t part, size_t index)
{
    const size_t ranks = (size_t)operation->team->size;
    const size_t rank = (size_t)operation->team->rank;

    switch (operation->kind) {
    case ALL_REDUCE:
    case REDUCE:
        return sum_of(ranks, index);
    case REDUCE_SCATTER:
        return sum_of(ranks, rank * part + index);
    case ALL_GATHER:
    case BROADCASTS:
        return input_of(index / part, index % part);
    case BROADCAST:
        return input_of(0, index);
    case SHIFT:
        return input_of((rank + ranks - 1) % ranks, index);
    default:
        return input_of(index / part, rank * part + index % part);
    }
}

void operation_check(const struct operation *operation)
{
    const size_t part = operation->count / (size_t)operation->team->size;
    const size_t count = operation->kind == REDUCE_SCATTER ? part : operation->count;

    if (operation->kind == REDUCE && operation->team->rank != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        if (operation->output[i] != (float)expected(operation, part, i))
            fail("element %zu is %g, not %zu", i, operation->output[i],
                 expected(operation, part, i));
        operation->output[i] = -1;
    }
}
