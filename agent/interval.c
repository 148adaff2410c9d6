#include "agent/interval.h"

#include "agent/position.h"

/* A gap that is this part of the longest is the same gap of a later iteration, give or take. */
#define SAME_GAP_SHARE 0.85

/* What a process counts beyond this in one interval is garbage. */
#define MAX_COUNT (UINT64_C(1) << 50)

/* A worker that has ended no gap for so long sent only once, as while it loaded a checkpoint. */
#define GAPS_MEMORY_NS (60 * SECOND_NS)

static uint64_t increase(uint64_t count, uint64_t before)
{
    return count - before < MAX_COUNT ? count - before : 0;
}

/* An interval ends at the latest of its long gaps, so that all end at one point of the iteration.
 */
static void find_end(struct interval_meter *meter, struct page_gpu *gpu, int64_t now_ns)
{
    /* Pairs with the release after `at_longest` is written. */
    const int64_t gap_ns = fetch_and_store(&gpu->longest_gap_ns, 0);
    const struct gap_totals end = {load_relaxed(&gpu->at_longest.time_ns),
                                   load_relaxed(&gpu->at_longest.count),
                                   load_relaxed(&gpu->at_longest.gaps_ns)};

    if (gap_ns <= 0 || (double)gap_ns < SAME_GAP_SHARE * (double)meter->longest_gap_ns ||
        end.time_ns <= meter->start.time_ns || end.time_ns > now_ns + SECOND_NS)
        return;
    meter->end = end;
    meter->longest_gap_ns = clock_later(meter->longest_gap_ns, gap_ns);
}

struct tails {
    struct report_tail *items;
    size_t count;
};

/* The channels to one peer count together. */
static void add_tail(struct tails *tails, const struct report_tail *tail)
{
    struct report_tail *shortest = tails->items;

    for (struct report_tail *each = tails->items; each < tails->items + tails->count; each++) {
        if (each->member == tail->member && each->peer == tail->peer) {
            each->bytes = increase(each->bytes + tail->bytes, 0);
            each->time_ns = (int64_t)increase((uint64_t)(each->time_ns + tail->time_ns), 0);
            return;
        }
        shortest = each->time_ns < shortest->time_ns ? each : shortest;
    }
    if (tails->count < PROGRESS_MAX_TAILS)
        tails->items[tails->count++] = *tail;
    else if (tail->time_ns > shortest->time_ns)
        *shortest = *tail;
}

static void take_tails(struct rank *rank, struct tails *tails)
{
    struct rank_progress *own = &rank->progress;
    const uint32_t count = position_peer_count(rank);

    if (!ARRAY_RESERVE(own->tails, own->tail_capacity, count))
        return;
    for (uint32_t i = 0; i < count; i++) {
        const struct page_peer *peer = &rank->slot->progress.peers[i + 1];
        const struct tail_totals totals = {load_relaxed(&peer->all_tails_bytes),
                                           load_relaxed(&peer->all_tails_ns)};
        const struct report_tail tail = {rank->member->id, load_relaxed(&peer->rank),
                                         increase(totals.bytes, own->tails[i].bytes),
                                         (int64_t)increase(totals.time_ns, own->tails[i].time_ns)};

        own->tails[i] = totals;
        if (tail.bytes > 0 && tail.time_ns > 0)
            add_tail(tails, &tail);
    }
}

static void take_counts(struct rank *rank, struct worker_interval *interval)
{
    struct rank_progress *own = &rank->progress;
    const struct page_counters *counters = &rank->counters;

    interval->collectives += increase(counters->collectives, own->counters.collectives);
    interval->collective_bytes +=
        increase(counters->collective_bytes, own->counters.collective_bytes);
    interval->held_ns += (int64_t)increase(counters->held_ns, own->counters.held_ns);
    interval->lag_ns = clock_later(interval->lag_ns, own->lag_ns);
    own->counters = *counters;
    own->lag_ns = 0;
}

/* The iteration's long gap may be about to end, so a much shorter one waits for one more look. */
static bool has_end(struct interval_meter *meter)
{
    const bool is_short = meter->longest_gap_ns < meter->last_longest_gap_ns / 2;

    if (meter->longest_gap_ns > 0)
        meter->last_longest_gap_ns = 0;
    return meter->longest_gap_ns > 0 && !is_short;
}

static bool has_counted(const struct rank *ranks)
{
    for (const struct rank *rank = ranks; rank; rank = rank->progress.next) {
        if (rank->counters.collectives != rank->progress.counters.collectives)
            return true;
    }
    return false;
}

void interval_measure(struct interval_meter *meter, struct page_gpu *gpu, struct rank *ranks,
                      struct report_worker *report, struct outbox *outbox, int64_t now_ns)
{
    struct worker_interval interval = {.counted_ns = now_ns - meter->counted_ns};
    struct tails tails = {0};

    find_end(meter, gpu, now_ns);

    const bool has_gaps = meter->end.time_ns > 0 && now_ns - meter->end.time_ns < GAPS_MEMORY_NS;

    for (struct rank *rank = ranks; rank; rank = rank->progress.next)
        iterations_read(&meter->iterations, rank, now_ns);
    if (!iterations_have_ended(&meter->iterations, meter->counted_ns, now_ns) ||
        interval.counted_ns < PROGRESS_INTERVAL_NS ||
        !(has_gaps ? has_end(meter) : has_counted(ranks)) ||
        !(tails.items = arena_allocate(&outbox->arena, PROGRESS_MAX_TAILS, sizeof *tails.items)))
        return;
    for (struct rank *rank = ranks; rank; rank = rank->progress.next) {
        take_counts(rank, &interval);
        take_tails(rank, &tails);
    }
    interval.span_ns = has_gaps ? meter->end.time_ns - meter->start.time_ns : interval.counted_ns;
    if (has_gaps) {
        interval.gap_count = increase(meter->end.count, meter->start.count);
        interval.gaps_ns = (int64_t)increase(meter->end.gaps_ns, meter->start.gaps_ns);
    }
    interval.longest_gap_ns = clock_earlier(meter->longest_gap_ns, interval.span_ns);
    /* The first end has no start. */
    if (!has_gaps || meter->start.time_ns > 0) {
        meter->count++;
        report->interval = interval;
        report->tails = tails.items;
        report->tail_count = tails.count;
    }
    meter->counted_ns = now_ns;
    meter->start = has_gaps ? meter->end : (struct gap_totals){0};
    meter->last_longest_gap_ns = meter->longest_gap_ns;
    meter->longest_gap_ns = 0;
}
