/*
 * Points the loaded libnccl at the emulator, in this process's memory only. The library has a
 * private copy of the CUDA runtime, which no preloaded symbol can displace, so a jump is written
 * over the start of each of those functions. One that is not emulated gives up, by name.
 */
#pragma once

#include "common/base/error.h"

#include <libelf.h>

/* `base` is where the library is loaded. Call before any thread uses NCCL; keep `elf` open. */
bool redirect_libnccl(Elf *elf, char *base, struct error *error);
