/* Tells the compiler which functions a chunk passes through. */
#pragma once

/* NCCL calls it for each chunk. It takes in all that it calls, and lies beside its like. */
#define PER_CHUNK __attribute__((hot, flatten))

/* A way off that path. It stays apart, so that a chunk saves no registers for it. */
#define OFF_PATH __attribute__((noinline))
