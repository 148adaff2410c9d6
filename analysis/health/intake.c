#include "analysis/health/intake.h"

#include "analysis/health/pace.h"
#include "analysis/health/patience.h"
#include "common/base/compare.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A bound on memory: 65,536 ranks with 16 communicators each. Further ones are unknown. */
#define MAX_POSITIONS (1 << 20)

/* A bound on the positions that have left, so that opening and closing them costs the loop little.
 */
#define MIN_DEPARTED 1024
#define DEPARTED_FOR_EACH_OPEN 4

/* How long a worker that is not heard of is kept, unless its job is stalled. */
#define MEMORY_NS (600 * SECOND_NS)

/*
 * A pause is over for all ranks once a worker has moved in so many reports, and for one part in so
 * many of its length.
 */
#define REPORTS_AFTER_PAUSE 4
#define PAUSE_SKEW_DIVISOR 4

/* Any longer time counts as this, which keeps sums of times in range. */
#define MAX_QUIET_NS (SECOND_NS * 3600 * 24 * 365)

static int compare_peers(const void *first, const void *second)
{
    const struct report_peer *a = first;
    const struct report_peer *b = second;

    return a->rank != b->rank ? compare_unsigned(a->rank, b->rank)
                              : compare_unsigned(a->channel, b->channel);
}

const struct report_peer *intake_find_peer(const struct position *position, uint32_t rank,
                                           uint32_t channel)
{
    const struct report_peer wanted = {.rank = rank, .channel = channel};

    if (position->report.peer_count == 0)
        return NULL;
    return bsearch(&wanted, position->report.peers, position->report.peer_count, sizeof wanted,
                   compare_peers);
}

/* A list that finds no memory becomes empty. */
static void *copy_list(const void *items, size_t *count, size_t item_bytes)
{
    void *copy = *count > 0 ? malloc(*count * item_bytes) : NULL;

    *count = copy ? *count : 0;
    return copy ? memcpy(copy, items, *count * item_bytes) : NULL;
}

static void free_lists(const struct report_position *report)
{
    free((void *)report->launches);
    free((void *)report->neighbours);
    free((void *)report->peers);
}

static void keep_report(struct position *position, const struct report_position *report)
{
    struct report_position *own = &position->report;

    free_lists(own);
    *own = *report;
    own->launches = copy_list(report->launches, &own->launch_list_count, sizeof *own->launches);
    own->neighbours = copy_list(report->neighbours, &own->neighbour_count, sizeof *own->neighbours);

    struct report_peer *peers = copy_list(report->peers, &own->peer_count, sizeof *peers);

    if (peers)
        qsort(peers, own->peer_count, sizeof *peers, compare_peers);
    own->peers = peers;
    position->asked_details = 0;
}

static struct health_worker *find_worker(struct job_health *job, const struct health_origin *origin,
                                         uint64_t number)
{
    const struct worker_key key = {origin->session, number};
    struct health_worker *worker = map_get_or_add(&job->workers, &key, sizeof key, sizeof *worker);

    if (worker && !worker->host[0]) {
        worker->key = key;
        name_copy(worker->host, origin->host);
        worker->is_trusted = origin->is_trusted;
        worker->heard_ns = origin->now_ns;
    }
    return worker;
}

static struct position *find_position(struct job_health *job, uint64_t id, uint32_t size,
                                      uint32_t rank)
{
    struct health_communicator *communicator =
        map_get_or_add(&job->communicators, &id, sizeof id, sizeof *communicator);

    if (!communicator || (communicator->size != 0 && communicator->size != size))
        return NULL;
    communicator->id = id;
    communicator->size = size;

    struct position *position = map_get(&communicator->positions, &rank, sizeof rank);

    if (position || job->position_count == MAX_POSITIONS ||
        !(position =
              map_get_or_add(&communicator->positions, &rank, sizeof rank, sizeof *position)))
        return position;
    position->communicator = communicator;
    job->position_count++;
    return position;
}

void intake_position(struct job_health *job, const struct health_origin *origin,
                     uint64_t communicator, uint32_t size, const struct report_position *report)
{
    struct health_worker *worker =
        report->rank < size ? find_worker(job, origin, report->worker) : NULL;
    struct position *position =
        worker ? find_position(job, communicator, size, report->rank) : NULL;

    job->has_news = true;
    job->needs_grouping |= !position || position->worker != worker || report->is_closed ||
                           position->report.neighbour_count != report->neighbour_count;
    if (!position)
        return;
    /* A new agent numbers the same workers anew. */
    if (position->worker)
        LIST_REMOVE(position, in_worker);
    LIST_INSERT_HEAD(&worker->positions, position, in_worker);
    position->worker = worker;
    position->communicator->has_network |= report->has_network;
    position->heard_ns = origin->now_ns;
    keep_report(position, report);
}

static void note_quiet(struct job_health *job, struct health_worker *worker, int64_t quiet_ns,
                       int64_t now_ns)
{
    /* A report's delay may vary, but an agent's own count only falls when the worker has moved. */
    if (quiet_ns < worker->quiet_ns || quiet_ns == 0) {
        const bool ends_pause = worker->quiet_ns >= PROGRESS_QUIET_NS;

        worker->reports_since_pause = ends_pause ? 0 : worker->reports_since_pause + 1;
        if (ends_pause) {
            patience_note_pause(job, worker, now_ns);
            worker->resumed_ns = worker->quiet_ns > worker->pause_ns ? now_ns : worker->resumed_ns;
            worker->pause_ns = clock_later(worker->pause_ns, worker->quiet_ns);
        } else if (worker->reports_since_pause >= REPORTS_AFTER_PAUSE &&
                   now_ns - worker->resumed_ns >= worker->pause_ns / PAUSE_SKEW_DIVISOR) {
            worker->pause_ns = 0;
        }
    }
    worker->quiet_ns = quiet_ns;
    worker->heard_ns = now_ns;
}

void intake_worker(struct job_health *job, const struct health_origin *origin,
                   const struct report_worker *report)
{
    const struct worker_key key = {origin->session, report->worker};
    struct health_worker *worker = map_get(&job->workers, &key, sizeof key);

    if (!worker)
        return;
    if (report->pid != 0)
        worker->pid = report->pid;
    if (report->gpu && *report->gpu)
        snprintf(worker->gpu, sizeof worker->gpu, "%s", report->gpu);
    if (report->state != worker->state) {
        worker->state = report->state;
        worker->state_since_ns = origin->now_ns;
        job->has_news = true;
        job->needs_grouping |= report->state == WORKER_GONE;
    }
    note_quiet(job, worker, clock_earlier(report->quiet_ns, MAX_QUIET_NS), origin->now_ns);
    worker->interval_count = report->interval_count;
    if (report->interval.span_ns > 0)
        pace_take_interval(worker, report, origin->now_ns);
}

static void remove_position(struct job_health *job, struct position *position)
{
    map_remove(&position->communicator->positions, &position->report.rank,
               sizeof position->report.rank);
    LIST_REMOVE(position, in_worker);
    free_lists(&position->report);
    free(position);
    job->position_count--;
}

static void remove_communicator(struct job_health *job, struct health_communicator *communicator)
{
    struct position *position;

    MAP_FOR_EACH(position, &communicator->positions)
        remove_position(job, position);
    map_remove(&job->communicators, &communicator->id, sizeof communicator->id);
    free(communicator);
}

static void remove_worker(struct job_health *job, struct health_worker *worker)
{
    for (struct position *position = LIST_FIRST(&worker->positions), *next; position;
         position = next) {
        next = LIST_NEXT(position, in_worker);
        remove_position(job, position);
    }
    map_remove(&job->workers, &worker->key, sizeof worker->key);
    free(worker->pace.past);
    free(worker->pace.tails);
    free(worker);
}

static bool is_in_use(const struct health_communicator *communicator)
{
    const struct position *position;

    MAP_FOR_EACH(position, &communicator->positions) {
        if (!position_has_left(position))
            return true;
    }
    return false;
}

static void forget_unheard(struct job_health *job)
{
    struct health_worker *worker;

    job->forgot_ns = job->now_ns;
    MAP_FOR_EACH(worker, &job->workers) {
        if (job->now_ns - worker->heard_ns > MEMORY_NS) {
            remove_worker(job, worker);
            job->needs_grouping = true;
        }
    }
}

/* The first to leave are kept, since one of those is the cause. The rest become unknown. */
static void limit_departed(struct job_health *job)
{
    struct health_communicator *communicator;
    struct position *position;
    size_t room = MIN_DEPARTED;
    size_t count = 0;

    MAP_FOR_EACH(communicator, &job->communicators) {
        MAP_FOR_EACH(position, &communicator->positions) {
            room += position_has_left(position) ? 0 : DEPARTED_FOR_EACH_OPEN;
            count +=
                position_has_left(position) && position_left_ns(position) < job->departed_until_ns;
        }
    }
    MAP_FOR_EACH(communicator, &job->communicators) {
        MAP_FOR_EACH(position, &communicator->positions) {
            if (position_has_left(position) &&
                position_left_ns(position) >= job->departed_until_ns && ++count > room)
                remove_position(job, position);
        }
    }
    job->departed_until_ns = job->now_ns + 1;
}

void intake_forget(struct job_health *job)
{
    struct health_communicator *communicator;
    struct health_worker *worker;

    if (job->stalled_ns == 0 && job->now_ns - job->forgot_ns >= MEMORY_NS / 10)
        forget_unheard(job);
    if (!job->needs_grouping)
        return;
    limit_departed(job);
    MAP_FOR_EACH(communicator, &job->communicators) {
        if (!is_in_use(communicator))
            remove_communicator(job, communicator);
    }
    MAP_FOR_EACH(worker, &job->workers) {
        if (LIST_EMPTY(&worker->positions))
            remove_worker(job, worker);
    }
}

void intake_clear(struct job_health *job)
{
    struct health_communicator *communicator;
    struct health_worker *worker;

    MAP_FOR_EACH(communicator, &job->communicators)
        remove_communicator(job, communicator);
    MAP_FOR_EACH(worker, &job->workers)
        remove_worker(job, worker);
}
