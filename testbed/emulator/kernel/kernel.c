#include "testbed/emulator/kernel/kernel.h"

#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "testbed/emulator/kernel/collective.h"
#include "testbed/emulator/kernel/fiber.h"
#include "testbed/emulator/kernel/p2p.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CHANNELS 64
#define STORED_IN_ARGUMENTS 0
/* Work may wrap round the end of NCCL's queue, but only at a multiple of this. */
#define WORK_ALIGNMENT_BYTES 16

/* NCCL's numbers. */
enum work_type {
    WORK_P2P,
    WORK_COLLECTIVE,
    WORK_COLLECTIVE_NVLS,
    WORK_BROADCAST
};

/* One channel's list of batches. */
struct block {
    const char *arguments;
    const char *next_header; /* NULL after the last */
    struct channel channel;
};

/* Pieces of work of one type and function, copied end to end. */
struct batch {
    enum work_type type;
    struct function function;
    size_t work_bytes;
    size_t count;
    char *works;
};

struct stamp {
    uint64_t work;
    int64_t time_ns;
};

static size_t bytes_of_work(enum work_type type)
{
    switch (type) {
    case WORK_P2P:
        return member_bytes(layout.p2p.whole);
    case WORK_COLLECTIVE:
        return member_bytes(layout.collective.whole);
    case WORK_BROADCAST:
        return member_bytes(layout.broadcast.whole);
    default:
        give_up("NVLS and CollNet are not emulated");
    }
}

static void append_works(struct batch *batch, const char *arguments, const char *header)
{
    const bool is_inside =
        member_value(arguments, layout.launch.storage_type) == STORED_IN_ARGUMENTS;
    const char *queue =
        is_inside ? arguments : member_pointer(arguments, layout.launch.work_buffer);
    const uint32_t mask =
        is_inside ? UINT32_MAX : (uint32_t)member_value(arguments, layout.launch.work_mask);
    const uint32_t base = (uint32_t)member_value(header, layout.batch.base);
    uint64_t offsets = (uint64_t)member_value(header, layout.batch.offsets);

    for (; offsets; offsets &= offsets - 1, batch->count++) {
        const size_t start = base + (size_t)__builtin_ctzll(offsets) * batch->work_bytes;

        batch->works = reallocate(batch->works, (batch->count + 1) * batch->work_bytes);
        for (size_t i = 0; i < batch->work_bytes; i += WORK_ALIGNMENT_BYTES)
            memcpy(batch->works + batch->count * batch->work_bytes + i,
                   queue + ((start + i) & mask), WORK_ALIGNMENT_BYTES);
    }
}

/* The caller frees its works. */
static struct batch take_batch(struct block *block)
{
    const char *header = block->next_header;
    struct batch batch = {
        .type = (enum work_type)member_value(header, layout.batch.work_type),
        .function = function_find(member_value(header, layout.batch.function)),
    };

    batch.work_bytes = bytes_of_work(batch.type);
    for (bool goes_on = true; goes_on && header; header = block->next_header) {
        const size_t jump = (size_t)member_value(header, layout.batch.next_jump);

        append_works(&batch, block->arguments, header);
        goes_on = member_value(header, layout.batch.next_extends);
        block->next_header = jump > 0 ? header + jump * member_bytes(layout.batch.whole) : NULL;
    }
    return batch;
}

static bool is_profiled(const struct batch *batch, size_t index)
{
    const struct member flag =
        batch->type == WORK_P2P ? layout.p2p.is_profiled : layout.collective.is_profiled;

    return batch->type != WORK_BROADCAST &&
           member_value(batch->works + index * batch->work_bytes, flag);
}

/* Where a profiler asks for the kernel's events, NCCL's proxy waits for these. */
static void stamp(const struct channel *channel, const struct batch *batch, struct member table)
{
    const size_t capacity = member_bytes(layout.stamps) / sizeof(struct stamp);
    const uint64_t done = (uint64_t)channel_value(channel, layout.channel.work_count);
    struct stamp *stamps = member_pointer(channel->comm, table);

    for (size_t i = 0; i < batch->count; i++) {
        const uint64_t work = done + 1 + i;

        if (is_profiled(batch, i)) {
            struct stamp *entry = &stamps[(size_t)channel->number * capacity + work % capacity];

            entry->time_ns = clock_now_ns();
            store_release(&entry->work, work);
        }
    }
}

static void run_batch(const struct channel *channel, const struct batch *batch)
{
    stamp(channel, batch, layout.comm.started);
    if (batch->type == WORK_P2P) {
        p2p_run(channel, batch->works, batch->count);
    } else if (batch->type == WORK_BROADCAST) {
        ring_run_broadcasts(channel, batch->function, batch->works, batch->count);
    } else {
        for (size_t i = 0; i < batch->count; i++)
            collective_run(channel, batch->function, batch->works + i * batch->work_bytes);
    }
    stamp(channel, batch, layout.comm.completed);
    *(uint64_t *)member_address(channel->state, layout.channel.work_count) += batch->count;
}

static void run_block(void *argument)
{
    struct block *block = argument;

    while (block->next_header && !fiber_is_aborted()) {
        const struct batch batch = take_batch(block);

        run_batch(&block->channel, &batch);
        free(batch.works);
    }
}

static void run_grid(void *argument)
{
    const char *arguments = argument;
    const void *comm = member_pointer(arguments, layout.launch.comm);
    char *states = member_pointer(comm, layout.comm.channels);
    uint64_t channels = (uint64_t)member_value(arguments, layout.launch.channel_mask);
    struct block blocks[MAX_CHANNELS];

    for (size_t i = 0; channels; i++, channels &= channels - 1) {
        const size_t number = (size_t)__builtin_ctzll(channels);

        blocks[i] = (struct block){
            .arguments = arguments,
            .next_header = arguments + member_bytes(layout.launch.whole) +
                           i * member_bytes(layout.batch.whole),
            .channel = {.number = (int64_t)number,
                        .rank = member_value(comm, layout.comm.rank),
                        .ranks = member_value(comm, layout.comm.ranks),
                        .comm = comm,
                        .state = states + number * member_bytes(layout.channel.whole)},
        };
        fiber_spawn(run_block, &blocks[i]);
    }
    fiber_join();
}

void kernel_run(void *arguments)
{
    const void *comm = member_pointer(arguments, layout.launch.comm);

    fibers_run(run_grid, arguments, member_pointer(comm, layout.comm.abort_flag));
}
