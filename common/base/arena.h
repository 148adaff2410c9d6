/* Memory for many things that all go at once. A zeroed arena is empty. One thread may use it. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *blocks; /* the newest first */
};

/* Zeroed elements, aligned to 8 bytes. NULL always means that memory ran out, even for none. */
void *arena_allocate(struct arena *arena, size_t count, size_t element_bytes);
void arena_clear(struct arena *arena);
