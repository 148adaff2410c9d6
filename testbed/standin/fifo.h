/*
 * The buffer between a GPU and what feeds or drains it: NCCL_STEPS slots of one chunk each. It has
 * one producer and one consumer, which may be in different processes.
 */
#pragma once

#include "common/base/atomic.h"
#include "plugin/nccl/abi.h"

struct fifo {
    uint64_t produced; /* steps, since the connection was made */
    uint64_t consumed;
    uint32_t slot_words;
    uint32_t filled_bytes[NCCL_STEPS];
    uint32_t words[];
};

static inline size_t fifo_bytes(size_t chunk_bytes)
{
    return sizeof(struct fifo) + NCCL_STEPS * chunk_bytes;
}

static inline uint32_t *fifo_slot(struct fifo *fifo, uint64_t step)
{
    return &fifo->words[step % NCCL_STEPS * fifo->slot_words];
}

/* Each acquire pairs with the release below, which orders a slot's contents before its counter. */
static inline bool fifo_has_room_for(const struct fifo *fifo, uint64_t step)
{
    return step < load_acquire(&fifo->consumed) + NCCL_STEPS;
}

static inline bool fifo_holds(const struct fifo *fifo, uint64_t step)
{
    return step < load_acquire(&fifo->produced);
}

static inline void fifo_produce(struct fifo *fifo, uint32_t bytes)
{
    fifo->filled_bytes[fifo->produced % NCCL_STEPS] = bytes;
    store_release(&fifo->produced, fifo->produced + 1);
}

static inline void fifo_consume(struct fifo *fifo)
{
    store_release(&fifo->consumed, fifo->consumed + 1);
}
