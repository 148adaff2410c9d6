/* As much of NVML as NCCL needs to find its GPUs. NVLink comes only from a topology file. */
#pragma once

#include "testbed/emulator/process.h"

/* For a function that is not emulated, gives one that answers "not supported". */
any_function *nvml_find(const char *name);
