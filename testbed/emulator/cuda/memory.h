/* Device memory and pinned host memory. A device's is a memfd, so that another rank can map it. */
#pragma once

#include <stddef.h>

struct allocation {
    char *start;
    size_t bytes;
    int file; /* -1 for host memory */
    int device;
};

/* The allocation that holds the address. Its start is NULL if there is none. */
struct allocation memory_find(const void *address);

/*
 * As memset(), but a large allocation that is cleared whole gives its pages back instead. NCCL
 * clears about 10 MB for each connection, and never touches most of that again.
 */
void *memory_fill(void *to, int byte, size_t bytes) __attribute__((nonnull));
