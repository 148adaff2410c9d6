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
