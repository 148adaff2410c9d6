/* Preloaded, it passes the first GOOD_ALLGATHERS on to NCCL, and only claims to run the rest. */
#include <dlfcn.h>
#include <nccl.h>
#include <stdlib.h>

__attribute__((visibility("default"))) ncclResult_t
ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
              ncclComm_t comm, cudaStream_t stream)
{
    static long calls;
    const char *good_calls = getenv("GOOD_ALLGATHERS");
    __typeof__(ncclAllGather) *real = dlsym(RTLD_NEXT, "ncclAllGather");

    if (good_calls && calls++ >= strtol(good_calls, NULL, 10))
        return ncclSuccess;
    return real(sendbuff, recvbuff, sendcount, datatype, comm, stream);
}
