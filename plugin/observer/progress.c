#include "plugin/observer/progress.h"

#include "plugin/observer/hot_path.h"

#define NO_COLLECTIVE UINT32_MAX

void progress_reset(struct progress *progress, struct page_progress *shared, struct page_gpu *gpu)
{
    *progress = (struct progress){.shared = shared,
                                  .gpu = gpu,
                                  .begun_collective = NO_COLLECTIVE,
                                  .early_collective = NO_COLLECTIVE};
}

uint16_t progress_add_peer(struct progress *progress, uint32_t rank, uint16_t channel)
{
    struct page_progress *shared = progress->shared;
    const uint16_t known = progress_find_peer(progress, rank, channel);
    const uint32_t entry = progress->peer_count + 1;
    uint32_t probe = progress_first_probe(rank, channel);

    if (known != PEER_NONE)
        return known;
    if (entry >= PAGE_PEERS) {
        store_relaxed(&shared->lacks_peers, true);
        return PEER_NONE;
    }
    while (progress->peer_index[probe % PEER_INDEX_ENTRIES] != PEER_NONE)
        probe++;
    progress->peer_count = entry;
    shared->peers[entry] = (struct page_peer){.rank = rank, .channel = channel};
    /* These order the entry before the agent's reading it, and before another thread's. */
    store_release(&shared->peer_count, entry);
    store_release(&progress->peer_index[probe % PEER_INDEX_ENTRIES], (uint16_t)entry);
    return (uint16_t)entry;
}

void progress_note_p2p(struct progress *progress, uint32_t rank, bool is_send)
{
    struct page_peer *peer =
        &progress->shared->peers[progress_add_peer(progress, rank, PEER_LAUNCHES)];

    add_as_sole_writer(is_send ? &peer->offered : &peer->posted, 1);
}

/* The proxies of a GPU's communicators may race here, which at worst loses one gap. */
static void end_gap(struct page_gpu *gpu, int64_t used_ns, int64_t now_ns)
{
    const int64_t gap_ns = used_ns > 0 && used_ns < now_ns ? now_ns - used_ns : 0;
    const uint64_t count = load_relaxed(&gpu->gap_count) + 1;
    const uint64_t gaps_ns = load_relaxed(&gpu->gaps_ns) + (uint64_t)gap_ns;

    store_relaxed(&gpu->used_ns, now_ns);
    store_relaxed(&gpu->gap_count, count);
    store_relaxed(&gpu->gaps_ns, gaps_ns);
    if (gap_ns == 0 || gap_ns < load_relaxed(&gpu->longest_gap_ns))
        return;
    store_relaxed(&gpu->at_longest.time_ns, now_ns);
    store_relaxed(&gpu->at_longest.count, count);
    store_relaxed(&gpu->at_longest.gaps_ns, gaps_ns);
    /* Orders the totals before the gap that announces them. */
    store_release(&gpu->longest_gap_ns, gap_ns);
}

static uint32_t collective_of(union handle step)
{
    return (uint32_t)step.op.collective << HANDLE_GENERATION_BITS | (uint32_t)step.op.generation;
}

static void begin_collective(struct progress *progress, uint32_t collective)
{
    const bool has_received = collective == load_relaxed(&progress->early_collective);

    store_relaxed(&progress->begun_collective, collective);
    store_relaxed(&progress->early_collective, NO_COLLECTIVE);
    end_gap(progress->gpu,
            load_relaxed(has_received ? &progress->used_before_ns : &progress->gpu->used_ns),
            clock_coarse_ns());
}

/* The coarse clock is off by up to a tick, but by as much at a gap's end as at its start. */
OFF_PATH void progress_note_edge(struct progress *progress, const struct page_peer *peer,
                                 union handle step)
{
    /* This may be another GPU's send, which we relay. */
    if (peer == &progress->shared->peers[PEER_NONE])
        return;
    /* In a tree, a rank's later ops pass on what others have sent, so their wait is not its own. */
    if (load_relaxed(&peer->send_state) == SEND_BETWEEN_OPS &&
        collective_of(step) != load_relaxed(&progress->begun_collective))
        begin_collective(progress, collective_of(step));
    else if (step.op.is_last_step)
        store_relaxed(&progress->gpu->used_ns, clock_coarse_ns());
}

/* A late rank finds its peers' chunks waiting, so its proxy may see those taken before its own
 * sent.
 */
OFF_PATH void progress_end_receive(struct progress *progress, union handle step, bool sends_first)
{
    const uint32_t collective = collective_of(step);

    if (sends_first && collective != load_relaxed(&progress->begun_collective) &&
        collective != load_relaxed(&progress->early_collective)) {
        store_relaxed(&progress->early_collective, collective);
        store_relaxed(&progress->used_before_ns, load_relaxed(&progress->gpu->used_ns));
    }
    store_relaxed(&progress->gpu->used_ns, clock_coarse_ns());
}

OFF_PATH void progress_begin_tail(struct page_peer *peer, size_t bytes)
{
    store_relaxed(&peer->tail_begun_ns, clock_now_ns());
    /* Orders the time before the size that says that a tail is under way. */
    store_release(&peer->tail_bytes, (uint32_t)bytes);
}

void progress_end_tail(struct page_peer *peer)
{
    const uint32_t bytes = load_relaxed(&peer->tail_bytes);

    if (bytes == 0)
        return;
    store_relaxed(&peer->tail_bytes, 0);
    add_as_sole_writer(&peer->all_tails_bytes, bytes);
    add_as_sole_writer(&peer->all_tails_ns,
                       (uint64_t)(clock_now_ns() - load_relaxed(&peer->tail_begun_ns)));
}
