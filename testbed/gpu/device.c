#include "testbed/gpu/device.h"

#include <stdlib.h>
#include <string.h>

bool device_cuda_ok(cudaError_t result, const char *call, struct error *error)
{
    return result == cudaSuccess ||
           error_set(error, "%.*s: %s", (int)strcspn(call, "("), call, cudaGetErrorString(result));
}

bool device_nccl_ok(ncclResult_t result, const char *call, struct error *error)
{
    return result == ncclSuccess ||
           error_set(error, "%.*s: %s", (int)strcspn(call, "("), call, ncclGetErrorString(result));
}

/* The largest collective on a group; on any, where `group` is NULL. At least one element. */
static size_t max_bytes(const struct scenario_job *job, const struct rank_group *group)
{
    size_t most = sizeof(uint32_t);

    for (const struct step *step = job->steps; step < job->steps + job->step_count; step++) {
        if (step->type == STEP_COLLECTIVE && step->bytes > most &&
            (!group || group == &job->groups[job->traffic[step->traffic].group]))
            most = step->bytes;
    }
    return most;
}

static bool load_input(struct device *device, struct error *error)
{
    const size_t bytes = max_bytes(device->job, NULL);
    uint32_t *input = calloc(1, bytes);

    if (!input)
        return error_no_memory(error);
    for (size_t i = 0; i < bytes / sizeof *input; i++)
        input[i] = expected_input(device->rank, i);

    /* A copy from pageable memory may still be under way when cudaMemcpy() returns. */
    const bool is_loaded =
        CUDA_OK(cudaMalloc((void **)&device->input, bytes), error) &&
        CUDA_OK(cudaMemcpy(device->input, input, bytes, cudaMemcpyHostToDevice), error) &&
        CUDA_OK(cudaDeviceSynchronize(), error);

    free(input);
    return is_loaded;
}

static bool has_collective(const struct scenario_job *job, size_t group)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        if (job->traffic[i].group == group)
            return true;
    }
    return false;
}

static bool join_group(struct device *device, size_t index, const ncclUniqueId *id,
                       struct error *error)
{
    const struct rank_group *spec = &device->job->groups[index];
    struct device_group *group = &device->groups[index];
    int set = NCCL_SPLIT_NOCOLOR;

    for (uint32_t i = 0; i < spec->set_count * spec->set_size; i++) {
        if (spec->ranks[i] != device->rank)
            continue;
        set = (int)(i / spec->set_size);
        group->position = i % spec->set_size;
        group->ranks = spec->ranks + (i - group->position);
        group->size = spec->set_size;
    }

    const int position = (int)group->position;

    if (index == 0
            ? !NCCL_OK(ncclCommInitRank(&group->comm, (int)group->size, *id, position), error)
            : !NCCL_OK(ncclCommSplit(device->groups->comm, set, position, &group->comm, NULL),
                       error))
        return false;
    return !group->comm ||
           (CUDA_OK(cudaStreamCreateWithFlags(&group->stream, cudaStreamNonBlocking), error) &&
            CUDA_OK(cudaMalloc((void **)&group->output, max_bytes(device->job, spec)), error));
}

bool device_open(struct device *device, const struct scenario_job *job, uint32_t rank,
                 const ncclUniqueId *id, struct error *error)
{
    device->job = job;
    device->rank = rank;
    device->groups = calloc(job->group_count, sizeof *device->groups);
    if (!device->groups)
        return error_no_memory(error);
    if (!load_input(device, error) ||
        !CUDA_OK(cudaMalloc((void **)&device->vote, sizeof *device->vote), error))
        return false;
    for (size_t i = 0; i < job->group_count; i++) {
        if ((i == 0 || has_collective(job, i)) && !join_group(device, i, id, error))
            return false;
    }
    return true;
}

static void leave(ncclComm_t comm, cudaStream_t stream, bool has_failed)
{
    if (comm)
        (has_failed ? ncclCommAbort : ncclCommDestroy)(comm);
    if (stream)
        cudaStreamDestroy(stream);
}

void device_close(struct device *device, bool has_failed)
{
    const size_t team_count = device->groups ? device->job->group_count : 0;

    for (size_t i = team_count; i-- > 0;)
        leave(device->groups[i].comm, device->groups[i].stream, has_failed);
    /* Only now, since cudaFree() waits for every kernel. */
    for (size_t i = 0; i < team_count; i++)
        cudaFree(device->groups[i].output);
    cudaFree(device->vote);
    cudaFree(device->input);
    free(device->groups);
}

const struct device_group *device_group(const struct device *device, const struct step *step)
{
    if (step->type != STEP_COLLECTIVE)
        return NULL;

    const struct device_group *group = &device->groups[device->job->traffic[step->traffic].group];

    return group->comm ? group : NULL;
}

struct part device_part(const struct device *device, const struct step *step)
{
    const struct traffic *traffic = &device->job->traffic[step->traffic];
    const struct device_group *group = &device->groups[traffic->group];

    return (struct part){traffic->kind, group->position, group->size, step->bytes};
}

/* Within a group, NCCL keeps the first failure for ncclGroupEnd() to return. */
static ncclResult_t exchange_with_all(const struct device_group *group, const uint32_t *input,
                                      size_t count)
{
    ncclGroupStart();
    for (uint32_t peer = 0; peer < group->size; peer++) {
        ncclSend(input + peer * count, count, ncclUint32, (int)peer, group->comm, group->stream);
        ncclRecv(group->output + peer * count, count, ncclUint32, (int)peer, group->comm,
                 group->stream);
    }
    return ncclGroupEnd();
}

static ncclResult_t pass_to_next(const struct device_group *group, const uint32_t *input,
                                 size_t count)
{
    const int position = (int)group->position;

    ncclGroupStart();
    if (group->position + 1 < group->size)
        ncclSend(input, count, ncclUint32, position + 1, group->comm, group->stream);
    if (group->position > 0)
        ncclRecv(group->output, count, ncclUint32, position - 1, group->comm, group->stream);
    return ncclGroupEnd();
}

bool device_enqueue(const struct device *device, const struct device_group *group,
                    const struct part *part, struct error *error)
{
    const size_t count = expected_count(part);
    const uint32_t *in = device->input;
    uint32_t *out = group->output;
    ncclComm_t comm = group->comm;
    cudaStream_t stream = group->stream;

    switch (part->kind) {
    case COLLECTIVE_ALLGATHER:
        return NCCL_OK(ncclAllGather(in, out, count, ncclUint32, comm, stream), error);
    case COLLECTIVE_REDUCESCATTER:
        return NCCL_OK(ncclReduceScatter(in, out, count, ncclUint32, ncclSum, comm, stream), error);
    case COLLECTIVE_ALLTOALL:
        return NCCL_OK(exchange_with_all(group, in, count), error);
    case COLLECTIVE_BROADCAST:
        return NCCL_OK(ncclBroadcast(in, out, count, ncclUint32, 0, comm, stream), error);
    case COLLECTIVE_REDUCE:
        return NCCL_OK(ncclReduce(in, out, count, ncclUint32, ncclSum, 0, comm, stream), error);
    case COLLECTIVE_SENDRECV:
        return NCCL_OK(pass_to_next(group, in, count), error);
    default:
        return NCCL_OK(ncclAllReduce(in, out, count, ncclUint32, ncclSum, comm, stream), error);
    }
}

bool device_check_group(const struct device_group *group, struct error *error)
{
    const cudaError_t state = cudaStreamQuery(group->stream);
    ncclResult_t result = ncclSuccess;

    return (state == cudaErrorNotReady || device_cuda_ok(state, "a collective", error)) &&
           NCCL_OK(ncclCommGetAsyncError(group->comm, &result), error) &&
           device_nccl_ok(result, "a collective", error);
}

bool device_any(const struct device *device, bool *answer, struct error *error)
{
    ncclComm_t world = device->groups->comm;
    cudaStream_t stream = device->groups->stream;
    uint32_t *vote = device->vote;
    uint32_t ayes = *answer;

    if (!CUDA_OK(cudaMemcpyAsync(vote, &ayes, sizeof ayes, cudaMemcpyHostToDevice, stream),
                 error) ||
        !NCCL_OK(ncclAllReduce(vote, vote, 1, ncclUint32, ncclSum, world, stream), error) ||
        !CUDA_OK(cudaMemcpyAsync(&ayes, vote, sizeof ayes, cudaMemcpyDeviceToHost, stream),
                 error) ||
        !CUDA_OK(cudaStreamSynchronize(stream), error))
        return false;
    *answer = ayes > 0;
    return true;
}
