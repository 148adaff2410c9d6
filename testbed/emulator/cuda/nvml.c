#include "testbed/emulator/cuda/nvml.h"

#include "common/base/array.h"
#include "testbed/emulator/cuda/device.h"

#include <string.h>

#define PCIE_GENERATION 4
#define PCIE_LANES 16

/* A device's handle is its index plus one, since NCCL takes NULL for none. */
typedef intptr_t handle;

enum status {
    SUCCESS = 0,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6
};

static enum status start(void)
{
    return SUCCESS;
}

static const char *describe_status(void)
{
    return "not emulated";
}

static enum status count_devices(int *count)
{
    *count = settings.gpus;
    return SUCCESS;
}

static enum status find_by_index(int index, handle *device)
{
    *device = index + 1;
    return index >= 0 && index < settings.gpus ? SUCCESS : NOT_FOUND;
}

static enum status find_by_address(const char *address, handle *device)
{
    return find_by_index(device_at(address), device);
}

static enum status get_index(handle device, int *index)
{
    *index = (int)device - 1;
    return SUCCESS;
}

static enum status get_capability(handle device, int *major, int *minor)
{
    (void)device;
    *major = COMPUTE_CAPABILITY;
    *minor = 0;
    return SUCCESS;
}

static enum status get_p2p_status(handle from, handle to, int access, int *reason)
{
    (void)from, (void)to, (void)access;
    *reason = 0;
    return SUCCESS;
}

static enum status get_link_generation(handle device, int *generation)
{
    (void)device;
    *generation = PCIE_GENERATION;
    return SUCCESS;
}

static enum status get_link_width(handle device, int *lanes)
{
    (void)device;
    *lanes = PCIE_LANES;
    return SUCCESS;
}

static enum status refuse(void)
{
    return NOT_SUPPORTED;
}

any_function *nvml_find(const char *name)
{
    static const struct named_function functions[] = {
        {"nvmlInit", (any_function *)start},
        {"nvmlInit_v2", (any_function *)start},
        {"nvmlErrorString", (any_function *)describe_status},
        {"nvmlDeviceGetCount_v2", (any_function *)count_devices},
        {"nvmlDeviceGetHandleByIndex", (any_function *)find_by_index},
        {"nvmlDeviceGetHandleByPciBusId", (any_function *)find_by_address},
        {"nvmlDeviceGetIndex", (any_function *)get_index},
        {"nvmlDeviceGetCudaComputeCapability", (any_function *)get_capability},
        {"nvmlDeviceGetP2PStatus", (any_function *)get_p2p_status},
        {"nvmlDeviceGetCurrPcieLinkGeneration", (any_function *)get_link_generation},
        {"nvmlDeviceGetCurrPcieLinkWidth", (any_function *)get_link_width},
    };

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].function;
    }
    return (any_function *)refuse;
}
