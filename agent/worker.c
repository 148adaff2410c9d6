#include "agent/worker.h"

#include "agent/position.h"

static void open_worker(struct worker *worker, const struct page_gpu *gpu, uint64_t id,
                        int64_t now_ns)
{
    *worker = (struct worker){.id = id, .moved_ns = now_ns, .meter.counted_ns = now_ns};
    memcpy(worker->gpu, gpu->pci_address, sizeof worker->gpu - 1);
    worker->gpu[strspn(worker->gpu, "0123456789abcdef:.")] = '\0';
}

void workers_add_rank(struct workers *workers, struct rank *rank, uint64_t *last_id, int64_t now_ns)
{
    const uint32_t index = load_relaxed(&rank->slot->progress.gpu) % PAGE_GPUS;
    struct worker *worker = &workers->items[index];

    if (!worker->ranks)
        open_worker(worker, &workers->page->gpus[index], ++*last_id, now_ns);
    rank->progress.worker = worker;
    rank->progress.next = worker->ranks;
    worker->ranks = rank;
    worker->moved_ns = now_ns;
}

void workers_remove_rank(struct rank *rank, bool is_closed, struct outbox *outbox, int64_t now_ns)
{
    struct worker *worker = rank->progress.worker;

    if (!worker)
        return;
    if (is_closed)
        position_report(rank, worker->id, true, outbox, now_ns);

    struct rank **link = &worker->ranks;

    while (*link != rank)
        link = &(*link)->progress.next;
    *link = rank->progress.next;
    free(rank->progress.tails);
}

static void note_movement(struct worker *worker, int64_t now_ns)
{
    for (struct rank *rank = worker->ranks; rank; rank = rank->progress.next) {
        const uint64_t activity = position_activity(rank);

        if (activity == rank->progress.activity)
            continue;
        rank->progress.activity = activity;
        rank->progress.has_moved = true;
        worker->moved_ns = now_ns;
    }
}

/* A job may have stood still since before this agent came, which must not pass for its recovery. */
static void recall_movement(struct worker *worker, const struct page_gpu *gpu, int64_t now_ns)
{
    int64_t moved_ns = load_relaxed(&gpu->used_ns);

    for (const struct rank *rank = worker->ranks; rank; rank = rank->progress.next) {
        const uint64_t count = position_launch_count(rank);

        if (count > 0)
            moved_ns = clock_later(moved_ns, position_launch(rank, count - 1).time_ns);
    }
    if (moved_ns > 0)
        worker->moved_ns = clock_earlier(moved_ns, now_ns);
    worker->is_reported = true;
}

/* Returns whether there were any to report. */
static bool report_positions(struct worker *worker, bool is_snapshot, struct outbox *outbox,
                             int64_t now_ns)
{
    const bool is_quiet = now_ns - worker->moved_ns >= PROGRESS_QUIET_NS;
    bool has_any = false;

    for (struct rank *rank = worker->ranks; rank; rank = rank->progress.next) {
        struct rank_progress *own = &rank->progress;
        const uint32_t peer_count = position_peer_count(rank);

        if (!is_snapshot && own->is_told && peer_count == own->told_peer_count &&
            !(is_quiet && own->has_moved) && !rank->member->wanted_details)
            continue;
        position_report(rank, worker->id, false, outbox, now_ns);
        own->is_told = true;
        own->told_peer_count = peer_count;
        own->has_moved = false;
        has_any = true;
    }
    return has_any;
}

static void report_tracks(const struct workers *workers, const struct worker *worker,
                          struct outbox *outbox, int64_t now_ns)
{
    for (const struct rank *rank = worker->ranks; rank; rank = rank->progress.next) {
        struct report_track track = {.member = rank->member->id,
                                     .worker = worker->id,
                                     .rank = rank->number,
                                     .pid = workers->pid,
                                     .gpu = worker->gpu};

        if (rank->member->wanted_launches > 0 &&
            position_fill_track(rank, &track, &outbox->arena, now_ns))
            OUTBOX_ADD(outbox, tracks, track);
    }
}

/* A profiler stops a process for an instant, so it takes two looks in a row. */
static enum worker_state find_state(const struct workers *workers, struct worker *worker,
                                    int64_t now_ns)
{
    const bool was_stopped = worker->was_stopped;

    worker->was_stopped = now_ns - worker->moved_ns >= PROGRESS_QUIET_NS && workers->is_stopped &&
                          workers->is_stopped(workers->pid);
    return was_stopped && worker->was_stopped ? WORKER_STOPPED : WORKER_RUNNING;
}

static struct report_worker describe(const struct workers *workers, struct worker *worker,
                                     bool is_snapshot, struct outbox *outbox, int64_t now_ns)
{
    note_movement(worker, now_ns);
    if (!worker->is_reported)
        recall_movement(worker, &workers->page->gpus[worker - workers->items], now_ns);

    struct report_worker report = {.worker = worker->id,
                                   .member = worker->ranks->member->id,
                                   .quiet_ns = now_ns - worker->moved_ns};
    char *gpu = report_positions(worker, is_snapshot, outbox, now_ns)
                    ? arena_allocate(&outbox->arena, 1, sizeof worker->gpu)
                    : NULL;

    if (gpu) {
        report.pid = workers->pid;
        report.gpu = memcpy(gpu, worker->gpu, sizeof worker->gpu);
    }
    return report;
}

void workers_report(struct workers *workers, bool is_snapshot, struct outbox *outbox,
                    int64_t now_ns)
{
    for (size_t i = 0; i < PAGE_GPUS; i++) {
        struct worker *worker = &workers->items[i];

        if (!worker->ranks)
            continue;

        struct report_worker report = describe(workers, worker, is_snapshot, outbox, now_ns);

        report.state = find_state(workers, worker, now_ns);
        interval_measure(&worker->meter, &workers->page->gpus[i], worker->ranks, &report, outbox,
                         now_ns);
        report.interval_count = worker->meter.count;
        OUTBOX_ADD(outbox, workers, report);
        report_tracks(workers, worker, outbox, now_ns);
    }
}

void workers_report_gone(struct workers *workers, struct outbox *outbox, int64_t now_ns)
{
    for (size_t i = 0; i < PAGE_GPUS; i++) {
        if (!workers->items[i].ranks)
            continue;

        struct report_worker report = describe(workers, &workers->items[i], true, outbox, now_ns);

        report.state = WORKER_GONE;
        OUTBOX_ADD(outbox, workers, report);
    }
}
