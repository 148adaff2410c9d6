#include "testbed/emulator/cuda/device.h"

#include "testbed/emulator/emulator.h"
#include "testbed/emulator/process.h"

#include <driver_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES (UINT64_C(80) << 30)
#define SHARED_MEMORY_BYTES (227 << 10)
/* A driver serves the runtimes of all earlier releases. */
#define CUDA_RELEASE 13000

static _Thread_local int current;

int device_current(void)
{
    return current;
}

int device_at(const char *address)
{
    const char *bus = strchr(address, ':');

    return bus ? (int)strtol(bus + 1, NULL, 16) - EMULATOR_FIRST_BUS : -1;
}

static cudaError_t check(int device)
{
    return device >= 0 && device < settings.gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

static cudaError_t get_count(int *count)
{
    *count = settings.gpus;
    return cudaSuccess;
}

static cudaError_t get_current(int *device)
{
    *device = current;
    return cudaSuccess;
}

static cudaError_t set_current(int device)
{
    if (check(device) == cudaSuccess)
        current = device;
    return check(device);
}

static cudaError_t get_address(char *address, int capacity, int device)
{
    snprintf(address, (size_t)capacity, "0000:%02x:00.0", EMULATOR_FIRST_BUS + device);
    return check(device);
}

static cudaError_t find_by_address(int *device, const char *address)
{
    *device = device_at(address);
    return check(*device);
}

static cudaError_t get_attribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
        *value = COMPUTE_CAPABILITY;
        break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
        *value = SHARED_MEMORY_BYTES;
        break;
    default:
        *value = attribute == cudaDevAttrGPUDirectRDMASupported;
    }
    return check(device);
}

/*
 * CUDA 12 and 13 agree on the struct as far as the memory, and NCCL reads no further. The address
 * is for programs, which are built with the same headers as the emulator.
 */
static cudaError_t get_properties(struct cudaDeviceProp *properties, int device)
{
    memset(properties, 0, offsetof(struct cudaDeviceProp, totalGlobalMem));
    snprintf(properties->name, sizeof properties->name, "Emulated GPU");
    properties->totalGlobalMem = MEMORY_BYTES;
    properties->pciBusID = EMULATOR_FIRST_BUS + device;
    properties->pciDomainID = properties->pciDeviceID = 0;
    return check(device);
}

static cudaError_t get_memory(size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = *total_bytes = MEMORY_BYTES;
    return cudaSuccess;
}

static cudaError_t can_reach_peer(int *can)
{
    *can = 1;
    return cudaSuccess;
}

static cudaError_t get_release(int *release)
{
    *release = CUDA_RELEASE;
    return cudaSuccess;
}

static const char *describe_error(void)
{
    return "refused by the emulated GPU";
}

/* For every call of CUDA that has nothing to do on an emulated GPU. */
static cudaError_t succeed(void)
{
    return cudaSuccess;
}

EXPORT(cudaGetDeviceCount, get_count);
EXPORT(cudaGetDevice, get_current);
EXPORT(cudaSetDevice, set_current);
EXPORT(cudaDeviceGetPCIBusId, get_address);
EXPORT(cuCtxGetDevice, get_current);
EXPORT(cuDeviceGetPCIBusId, get_address);
EXPORT(cudaDeviceGetByPCIBusId, find_by_address);
EXPORT(cudaDeviceGetAttribute, get_attribute);
EXPORT(cudaGetDeviceProperties, get_properties);
EXPORT(cudaGetDeviceProperties_v2, get_properties);
EXPORT(cudaMemGetInfo, get_memory);
EXPORT(cudaDeviceCanAccessPeer, can_reach_peer);
EXPORT(cudaDriverGetVersion, get_release);
EXPORT(cudaRuntimeGetVersion, get_release);
EXPORT(cudaGetErrorString, describe_error);
EXPORT(cudaGetLastError, succeed);
EXPORT(cudaDeviceEnablePeerAccess, succeed);
EXPORT(cudaDeviceDisablePeerAccess, succeed);
EXPORT(cudaDeviceSetLimit, succeed);
EXPORT(cudaDeviceReset, succeed);
EXPORT(cudaFuncSetAttribute, succeed);
EXPORT(cudaStreamUpdateCaptureDependencies, succeed);
EXPORT(cudaStreamUpdateCaptureDependencies_v2, succeed);
EXPORT(cudaThreadExchangeStreamCaptureMode, succeed);
EXPORT(cudaHostRegister, succeed);
EXPORT(cudaHostUnregister, succeed);
EXPORT(cudaMemPoolSetAttribute, succeed);
EXPORT(cudaMemPoolDestroy, succeed);
