/*
 * The driver's calls, which NCCL asks the runtime for, and the launch of a kernel. The driver
 * claims no attribute, so NCCL by itself leaves out cuMem, NVLS and DMA-BUF.
 */
#include "common/base/array.h"
#include "testbed/emulator/cuda/device.h"
#include "testbed/emulator/cuda/memory.h"
#include "testbed/emulator/cuda/stream.h"
#include "testbed/emulator/kernel/kernel.h"
#include "testbed/emulator/process.h"

#include <cuda.h>
#include <driver_types.h>
#include <string.h>

#define GPU_PAGE_BYTES (2 << 20)

/* NCCL passes {BUFFER_POINTER, arguments, BUFFER_SIZE, &bytes, END} in `extra`. */
static CUresult launch(const CUlaunchConfig *config, CUfunction kernel, void **parameters,
                       void **extra)
{
    (void)kernel, (void)parameters;
    if (!settings.has_kernels)
        give_up("NCCL launched a kernel, with TACTUS_EMULATOR_KERNELS=0");
    if (!extra)
        give_up("of NCCL's kernels, only those of collectives, sends and receives are emulated");
    stream_submit(config->hStream, task_with_copy(kernel_run, extra[1], *(size_t *)extra[3]));
    return CUDA_SUCCESS;
}

static CUresult get_allocation(void **start, size_t *bytes, const void *address)
{
    const struct allocation allocation = memory_find(address);

    if (start)
        *start = allocation.start;
    if (bytes)
        *bytes = allocation.bytes;
    return allocation.start ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult get_granularity(size_t *bytes)
{
    *bytes = GPU_PAGE_BYTES;
    return CUDA_SUCCESS;
}

static CUresult describe_result(CUresult result, const char **text)
{
    (void)result;
    *text = "refused by the emulated GPU";
    return CUDA_SUCCESS;
}

static CUresult get_device(int *device, int index)
{
    *device = index;
    return CUDA_SUCCESS;
}

static CUresult get_current_device(int *device)
{
    return get_device(device, device_current());
}

/* NCCL compares these only among the ranks of a host. */
static CUresult get_uuid(CUuuid *uuid, int device)
{
    *uuid = (CUuuid){{(char)(device + 1)}};
    return CUDA_SUCCESS;
}

static CUresult get_context(void **context)
{
    static char contexts[MAX_GPUS];

    *context = &contexts[device_current()];
    return CUDA_SUCCESS;
}

static CUresult deny_attribute(int *value)
{
    *value = 0;
    return CUDA_SUCCESS;
}

static CUresult refuse(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static cudaError_t find_call(const char *name, any_function **call, unsigned long long flags,
                             enum cudaDriverEntryPointQueryResult *status)
{
    static const struct named_function calls[] = {
        {"cuLaunchKernelEx", (any_function *)launch},
        {"cuMemGetAddressRange", (any_function *)get_allocation},
        {"cuMemGetAllocationGranularity", (any_function *)get_granularity},
        {"cuGetErrorName", (any_function *)describe_result},
        {"cuGetErrorString", (any_function *)describe_result},
        {"cuDeviceGet", (any_function *)get_device},
        {"cuDeviceGetUuid", (any_function *)get_uuid},
        {"cuCtxGetDevice", (any_function *)get_current_device},
        {"cuCtxGetCurrent", (any_function *)get_context},
        {"cuDeviceGetAttribute", (any_function *)deny_attribute},
        {"cuPointerGetAttribute", (any_function *)deny_attribute},
    };

    (void)flags;
    *call = (any_function *)refuse;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (strcmp(name, calls[i].name) == 0)
            *call = calls[i].function;
    }
    if (status)
        *status = cudaDriverEntryPointSuccess;
    return cudaSuccess;
}

static cudaError_t find_call_of_version(const char *name, any_function **call, unsigned version,
                                        unsigned long long flags,
                                        enum cudaDriverEntryPointQueryResult *status)
{
    (void)version;
    return find_call(name, call, flags, status);
}

static cudaError_t get_kernel(const void **kernel, const void *symbol)
{
    *kernel = symbol;
    return cudaSuccess;
}

static cudaError_t get_kernel_attributes(struct cudaFuncAttributes *attributes)
{
    attributes->sharedSizeBytes = 0;
    attributes->localSizeBytes = 0;
    return cudaSuccess;
}

EXPORT(cudaGetDriverEntryPoint, find_call);
EXPORT(cudaGetDriverEntryPointByVersion, find_call_of_version);
EXPORT(cudaGetFuncBySymbol, get_kernel);
EXPORT(cudaFuncGetAttributes, get_kernel_attributes);
