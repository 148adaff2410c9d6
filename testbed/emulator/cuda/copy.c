/* Copying and filling memory, in a stream's order. */
#include "testbed/emulator/cuda/memory.h"
#include "testbed/emulator/cuda/stream.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <string.h>

struct rows {
    char *to;
    size_t to_pitch;
    const char *from;
    size_t from_pitch;
    size_t width;
    size_t height;
    void *staged; /* `from`, where that is ours to free */
};

struct filling {
    void *to;
    int byte;
    size_t bytes;
};

static void run_copy(void *argument)
{
    const struct rows *rows = argument;

    for (size_t row = 0; row < rows->height; row++)
        memmove(rows->to + row * rows->to_pitch, rows->from + row * rows->from_pitch, rows->width);
    free(rows->staged);
}

/* As CUDA does, it has read or written pageable memory by the time that it returns. */
static cudaError_t copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, enum cudaMemcpyKind direction,
                             cudaStream_t stream)
{
    struct rows rows = {to, to_pitch, from, from_pitch, width, height, NULL};

    (void)direction;
    if (width == 0 || height == 0)
        return cudaSuccess;
    if (!memory_find(from).start && !stream_capture(stream)) {
        const size_t span = (height - 1) * from_pitch + width;

        rows.from = rows.staged = memcpy(allocate(span), from, span);
    }
    stream_submit(stream, task_with_copy(run_copy, &rows, sizeof rows));
    if (!memory_find(to).start)
        position_await(stream_end(stream));
    return cudaSuccess;
}

static cudaError_t copy_in_order(void *to, const void *from, size_t bytes,
                                 enum cudaMemcpyKind direction, cudaStream_t stream)
{
    return copy_rows(to, bytes, from, bytes, bytes, 1, direction, stream);
}

static cudaError_t copy_now(void *to, const void *from, size_t bytes)
{
    position_await(stream_end(NULL));
    if (bytes > 0)
        memmove(to, from, bytes);
    return cudaSuccess;
}

static void run_fill(void *argument)
{
    const struct filling *filling = argument;

    if (filling->bytes > 0)
        memory_fill(filling->to, filling->byte, filling->bytes);
}

static cudaError_t fill_in_order(void *to, int byte, size_t bytes, cudaStream_t stream)
{
    const struct filling filling = {to, byte, bytes};

    stream_submit(stream, task_with_copy(run_fill, &filling, sizeof filling));
    return cudaSuccess;
}

static cudaError_t fill_now(void *to, int byte, size_t bytes)
{
    position_await(stream_end(NULL));
    run_fill(&(struct filling){to, byte, bytes});
    return cudaSuccess;
}

EXPORT(cudaMemcpy2DAsync, copy_rows);
EXPORT(cudaMemcpyAsync, copy_in_order);
EXPORT(cudaMemcpy, copy_now);
EXPORT(cudaMemsetAsync, fill_in_order);
EXPORT(cudaMemset, fill_now);
