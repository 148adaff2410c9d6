/*
 * Writes a communicator's progress into its slot (common/gate/progress.h).
 *
 * One proxy thread serves each direction of a connection, so its counts need no locked instruction.
 * The calls for chunks neither lock nor make a system call. The others need the communicator's lock
 * where they say so.
 */
#pragma once

#include "common/base/clock.h"
#include "common/gate/page.h"
#include "plugin/observer/handle.h"

#define PEER_NONE 0

/* Half of it stays empty, which keeps searches short. A power of two. */
#define PEER_INDEX_ENTRIES (2 * PAGE_PEERS)

enum send_state {
    SEND_BETWEEN_OPS,
    SEND_BETWEEN_CHUNKS,
    SEND_OFFERING,
};

struct progress {
    struct page_progress *shared;
    struct page_gpu *gpu;
    uint32_t begun_collective; /* as its steps' handles name it */
    /* One that has received before its first send was seen, and `used_ns` before that. */
    uint32_t early_collective;
    int64_t used_before_ns;
    uint32_t announced_task; /* the latest whose ops have started */
    uint32_t task_count;
    uint32_t peer_count;
    uint64_t next_sequences[COLLECTIVE_KINDS + 1];
    uint16_t peer_index[PEER_INDEX_ENTRIES];
};

void progress_reset(struct progress *progress, struct page_progress *shared, struct page_gpu *gpu);

/* Calls must not overlap. */
static inline void progress_note_launch(struct progress *progress, enum collective_kind kind,
                                        uint64_t bytes)
{
    struct page_progress *shared = progress->shared;
    const uint64_t count = load_relaxed(&shared->launch_count);
    struct page_launch *launch = &shared->launches[count % PAGE_LAUNCHES];

    store_relaxed(&launch->time_ns, clock_now_ns());
    store_relaxed(&launch->shape, launch_shape(kind, bytes));
    /* Orders the launch before the count that announces it. */
    store_release(&shared->launch_count, count + 1);
}

/* With the lock, where NCCL announces no calls. Its numbers stand still in a graph's replays. */
static inline void progress_note_sequence(struct progress *progress, enum collective_kind kind,
                                          uint64_t sequence)
{
    if (sequence < progress->next_sequences[kind])
        store_relaxed(&progress->shared->has_unsure_launches, true);
    progress->next_sequences[kind] = sequence + 1;
}

/* With the lock. */
void progress_note_p2p(struct progress *progress, uint32_t rank, bool is_send);

static inline uint32_t progress_first_probe(uint32_t rank, uint16_t channel)
{
    return (rank * 0x9e3779b1U + channel * 0x85ebca6bU) >> 16;
}

/* A peer's entry, or PEER_NONE. */
static inline uint16_t progress_find_peer(const struct progress *progress, uint32_t rank,
                                          uint16_t channel)
{
    for (uint32_t probe = progress_first_probe(rank, channel);; probe++) {
        /* Pairs with the release in progress_add_peer(). */
        const uint16_t entry = load_acquire(&progress->peer_index[probe % PEER_INDEX_ENTRIES]);
        const struct page_peer *peer = &progress->shared->peers[entry];

        if (entry == PEER_NONE || (peer->rank == rank && peer->channel == channel))
            return entry;
    }
}

/* With the lock. Finds or adds the entry. PEER_NONE where there is no room. */
uint16_t progress_add_peer(struct progress *progress, uint32_t rank, uint16_t channel);

/* A bit of a task's tag: collective_sends_first(). */
#define TAG_SENDS_FIRST 1

/* Tells the ops of one small collective from those of the next. */
static inline uint32_t progress_tag_task(struct progress *progress, union handle task)
{
    const uint32_t kind = task.task.kind < COLLECTIVE_KINDS ? task.task.kind : task.task.volume;

    if (load_relaxed(&progress->announced_task) != task.task.id) {
        store_relaxed(&progress->announced_task, (uint32_t)task.task.id);
        add_as_sole_writer(&progress->task_count, 1);
    }
    return load_relaxed(&progress->task_count) << 1 |
           (collective_sends_first(kind) ? TAG_SENDS_FIRST : 0);
}

/* The GPU has taken the last chunk of a receive op. */
void progress_end_receive(struct progress *progress, union handle step, bool sends_first);

/*
 * The GPU has handed over the first or the last chunk of a send op. A collective's first chunk ends
 * a gap. The next gap starts at the offer of its last, so that a slow NIC does not shorten it.
 */
void progress_note_edge(struct progress *progress, const struct page_peer *peer, union handle step);

static inline bool progress_is_within_op(const struct page_peer *peer, union handle step)
{
    return load_relaxed(&peer->send_state) != SEND_BETWEEN_OPS && !step.op.is_last_step;
}

/* NCCL offers a chunk again and again until it is taken. */
static inline void progress_count_offer(struct page_peer *peer)
{
    add_as_sole_writer(&peer->offered, load_relaxed(&peer->send_state) != SEND_OFFERING);
    store_relaxed(&peer->send_state, SEND_OFFERING);
}

static inline void progress_note_offer(struct progress *progress, struct page_peer *peer,
                                       union handle step)
{
    if (load_relaxed(&peer->send_state) == SEND_OFFERING)
        return;
    if (!progress_is_within_op(peer, step))
        progress_note_edge(progress, peer, step);
    progress_count_offer(peer);
}

static inline void progress_note_accept(struct page_peer *peer, union handle step)
{
    store_relaxed(&peer->send_state, step.op.is_last_step ? SEND_BETWEEN_OPS : SEND_BETWEEN_CHUNKS);
}

void progress_begin_tail(struct page_peer *peer, size_t bytes);

/* The last chunk of a send op has completed. */
void progress_end_tail(struct page_peer *peer);
