#include "common/base/arena.h"

#include <stdint.h>
#include <stdlib.h>

/* Small things share a block, except where AddressSanitizer is to see the end of each. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_BYTES 1u
#else
#define BLOCK_BYTES (64u << 10)
#endif

struct arena_block {
    struct arena_block *older;
    size_t used;
    char bytes[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t element_bytes)
{
    struct arena_block *block = arena->blocks;
    size_t bytes;

    if (__builtin_mul_overflow(count, element_bytes, &bytes) || bytes > PTRDIFF_MAX)
        return NULL;
    bytes += -bytes % sizeof(uint64_t);
    if (!block || block->used + bytes > BLOCK_BYTES) {
        block = calloc(1, sizeof *block + (bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES));
        if (!block)
            return NULL;
        block->older = arena->blocks;
        arena->blocks = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void arena_clear(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    arena->blocks = NULL;
}
