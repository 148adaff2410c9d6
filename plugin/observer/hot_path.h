/* Tells the compiler which functions a chunk passes through. */
#pragma once

/* For a function that NCCL calls for each chunk. Its callees are inlined into it. */
#define PER_CHUNK __attribute__((hot, flatten))

/* For a rare branch of that path. It is not inlined, so that a chunk saves no registers for it. */
#define OFF_PATH __attribute__((noinline))

/* Finding a thread's variable takes a call, which the compiler would repeat at each use. */
static inline void *hot_path_keep(void *address)
{
    __asm__("" : "+r"(address));
    return address;
}

#define THREAD_ADDRESS(variable) ((__typeof__(&(variable)))hot_path_keep(&(variable)))
