/* What all parts of the emulator share: its settings, how it exports a call, and how it fails. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>

#define MAX_GPUS 16

/* Read before main(), and constant from then on. */
extern struct settings {
    int gpus;
    bool has_gdr;     /* NCCL's sockets take device memory */
    bool has_kernels; /* without them, NCCL can start but not run a collective */
    int64_t poll_ns;  /* an idle thread's shortest sleep; with 0 it spins */
} settings;

bool settings_read(struct error *error);

/*
 * Exports a function of this file under one of CUDA's names. The function may leave out trailing
 * parameters that it has no use for, which x86-64 allows, and so serves several releases of CUDA.
 */
#define EXPORT(name, function)                                 \
    extern __typeof__(function) exported_##name __asm__(#name) \
        __attribute__((alias(#function), visibility("default")))

/* A function as a table of unlike ones holds it. */
typedef void any_function(void);

struct named_function {
    const char *name;
    any_function *function;
};

/*
 * Ends the process, at something that is not emulated. An error would be no use to the program: a
 * kernel cannot return one, and its peers would wait for ever.
 */
_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As realloc(), but it gives up where memory runs out. */
void *reallocate(void *memory, size_t bytes) __attribute__((returns_nonnull));

static inline void *allocate(size_t bytes)
{
    return reallocate(NULL, bytes);
}
