#include "analysis/health/groups.h"

#include "common/base/array.h"

#include <stdlib.h>
#include <string.h>

static void part_all(const struct job_health *job)
{
    struct health_worker *worker;

    MAP_FOR_EACH(worker, &job->workers)
        worker->parent = worker;
}

static struct health_worker *root_of(struct health_worker *worker)
{
    while (worker->parent != worker)
        worker = worker->parent = worker->parent->parent;
    return worker;
}

static void join(struct health_worker *one, struct health_worker *other)
{
    struct health_worker *root = root_of(other);

    root_of(one)->parent = root;
}

static void join_stages(const struct health_communicator *communicator)
{
    const struct position *position;

    MAP_FOR_EACH(position, &communicator->positions) {
        for (size_t i = 0; i < position->report.neighbour_count; i++) {
            const uint32_t rank = position->report.neighbours[i].rank;
            const struct position *other = map_get(&communicator->positions, &rank, sizeof rank);

            if (other)
                join(position->worker, other->worker);
        }
    }
}

/* The stages of one pipeline have been joined. */
static bool spans_stages(const struct health_communicator *communicator)
{
    const struct position *position;

    MAP_FOR_EACH(position, &communicator->positions) {
        struct health_worker *pipeline = root_of(position->worker);

        if (pipeline->seen_by == communicator)
            return true;
        pipeline->seen_by = communicator;
    }
    return false;
}

static uint32_t count_hosts(const struct health_communicator *communicator)
{
    const struct position *position;
    struct map hosts = {0};

    MAP_FOR_EACH(position, &communicator->positions)
        map_set_index(&hosts, position->worker->host, strlen(position->worker->host), 0);

    const size_t count = map_count(&hosts);

    map_clear(&hosts);
    return (uint32_t)count;
}

/* Stages differ in their work, so peers are the widest communicator that stays within one. */
static void choose_peers(struct health_communicator *communicator)
{
    const struct position *position;

    communicator->host_count = count_hosts(communicator);
    if (communicator->host_count < 2 || spans_stages(communicator))
        return;
    MAP_FOR_EACH(position, &communicator->positions) {
        const struct health_communicator *best = position->worker->peers;

        if (!position_has_left(position) && (!best || communicator->host_count > best->host_count))
            position->worker->peers = communicator;
    }
}

static struct health_worker *any_worker(const struct health_communicator *communicator)
{
    const struct position *position;

    MAP_FOR_EACH(position, &communicator->positions)
        return position->worker;
    return NULL;
}

static void join_ranks(const struct health_communicator *communicator)
{
    struct health_worker *first = any_worker(communicator);
    const struct position *position;

    MAP_FOR_EACH(position, &communicator->positions) {
        struct health_worker *worker = position->worker;

        join(worker, first);
        if (communicator->size > worker->rank_of) {
            worker->rank = position->report.rank;
            worker->rank_of = communicator->size;
        }
    }
}

/* A job that opens a communicator is no faster for that. */
static void inherit_pace(struct group *group, const struct group *former)
{
    if (former)
        *group = *former;
    group->workers = NULL;
    group->communicators = NULL;
    group->worker_count = 0;
    group->size = 0;
}

static void fill_groups(struct job_health *job)
{
    struct health_worker **place = job->grouped;
    struct health_communicator *communicator;
    struct health_worker *worker;

    MAP_FOR_EACH(worker, &job->workers) {
        struct health_worker *root = root_of(worker);

        if (!root->group) {
            root->group = &job->groups[job->group_count++];
            inherit_pace(root->group, worker->former_group);
        }
        worker->group = root->group;
        worker->group->worker_count++;
    }
    for (struct group *group = job->groups; group < job->groups + job->group_count; group++) {
        group->workers = place;
        place += group->worker_count;
        group->worker_count = 0;
    }
    MAP_FOR_EACH(worker, &job->workers)
        worker->group->workers[worker->group->worker_count++] = worker;
    MAP_FOR_EACH(communicator, &job->communicators) {
        struct group *group = any_worker(communicator)->group;

        communicator->next = group->communicators;
        group->communicators = communicator;
        group->size = communicator->size > group->size ? communicator->size : group->size;
    }
}

void groups_build(struct job_health *job)
{
    struct health_communicator *communicator;
    struct health_worker *worker;
    struct group *former_groups = job->groups;
    size_t count = 0;

    MAP_FOR_EACH(worker, &job->workers) {
        worker->former_group = worker->group;
        worker->group = NULL;
        worker->peers = NULL;
        worker->seen_by = NULL;
        worker->rank_of = 0;
    }
    part_all(job);
    MAP_FOR_EACH(communicator, &job->communicators)
        join_stages(communicator);
    MAP_FOR_EACH(communicator, &job->communicators)
        choose_peers(communicator);
    part_all(job);
    MAP_FOR_EACH(communicator, &job->communicators)
        join_ranks(communicator);
    MAP_FOR_EACH(worker, &job->workers)
        count += worker->parent == worker;
    job->group_count = 0;
    job->groups = array_create(count, sizeof *job->groups);
    if (job->groups && ARRAY_RESERVE(job->values, job->value_capacity, map_count(&job->workers)) &&
        ARRAY_RESERVE(job->grouped, job->grouped_capacity, map_count(&job->workers)))
        fill_groups(job);
    free(former_groups);
}

static bool has_open_position(const struct health_worker *worker)
{
    const struct position *position;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        if (!position->report.is_closed)
            return true;
    }
    return false;
}

void groups_survey(struct group *group, int64_t now_ns)
{
    group->known_count = 0;
    group->quiet_ns = NEVER_NS;
    group->moved_ns = INT64_MIN;
    FOR_EACH_WORKER(worker, group) {
        /* One that has closed all its communicators is reported no more. */
        const bool is_open = has_open_position(worker);

        group->known_count += !is_open || worker_is_known(worker, now_ns);
        if (!is_open || !worker_is_live(worker, now_ns))
            continue;
        group->quiet_ns = clock_earlier(group->quiet_ns, worker->quiet_ns);
        group->moved_ns = clock_later(group->moved_ns, worker->heard_ns - worker->quiet_ns);
    }
    if (group->quiet_ns == NEVER_NS)
        group->quiet_ns = 0;
}
