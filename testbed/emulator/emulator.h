/*
 * libtactus-emulator.so: GPUs on host memory, on which an unmodified libnccl runs whole. It is
 * preloaded under a program that links libnccl, and does nothing in any other.
 *
 * Where that libnccl cannot be emulated, the program ends before main(), with the reason on
 * standard error and the status 1. So running any such program, even with --help, checks whether it
 * can.
 */
#pragma once

#include <stdint.h>

#define EMULATOR_LIBRARY "libtactus-emulator.so"

/* The PCI bus of GPU 0. High, so that no real device's entry in sysfs is taken for a GPU's. */
#define EMULATOR_FIRST_BUS 0xe0

/* Returns the bytes that this process's kernels have given to NCCL's net transport. */
#define EMULATOR_NET_BYTES_SYMBOL "tactus_emulator_net_bytes"
typedef uint64_t emulator_net_bytes_function(void);
