/* The two calls of CUDA's driver that tell which GPU a thread uses. */
#include "plugin/exports/export.h"

#include <stdio.h>

/* Set by the test. Negative while the thread has no context. */
EXPORT int mock_cuda_device;

/* NOLINTBEGIN(readability-identifier-naming) */
EXPORT int cuCtxGetDevice(int *device);
EXPORT int cuDeviceGetPCIBusId(char *address, int bytes, int device);

int cuCtxGetDevice(int *device)
{
    *device = mock_cuda_device;
    return mock_cuda_device < 0;
}

int cuDeviceGetPCIBusId(char *address, int bytes, int device)
{
    snprintf(address, (size_t)bytes, "0000:%02X:00.0", 0xa0 + device);
    return 0;
}
/* NOLINTEND(readability-identifier-naming) */
