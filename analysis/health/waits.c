#include "analysis/health/waits.h"

#include "analysis/health/finding.h"
#include "analysis/health/intake.h"

/* A job that has gone on for so long after a rank left a communicator does without that one. */
#define ABANDONED_AFTER_NS (30 * SECOND_NS)

/* An agent answers at once, unless the question or the answer was lost. */
#define ANSWER_TIMEOUT_NS (2 * SECOND_NS)

bool waits_find_shape(const struct position *position, uint64_t number, uint64_t *shape)
{
    const struct report_position *report = &position->report;
    const uint64_t first = report->launch_count - report->launch_list_count;

    if (number < first || number >= report->launch_count)
        return false;
    *shape = report->launches[number - first].shape;
    return true;
}

static bool is_present(const struct position *position, int64_t now_ns)
{
    return !position_has_left(position) && position_is_known(position, now_ns);
}

/* A small send or broadcast can end before its receiver has launched anything. */
static bool has_sent_all(const struct position *position)
{
    return position->report.has_network && !position->report.is_in_network;
}

static bool is_held_up(const struct position *position, uint64_t lowest_count)
{
    uint64_t shape = 0;

    if (position->report.launch_count <= lowest_count)
        return false;
    waits_find_shape(position, position->report.launch_count - 1, &shape);
    return !collective_has_root(launch_kind(shape)) || !has_sent_all(position);
}

/* Returns the fewest launches of any known rank. */
static uint64_t count_known(struct health_communicator *communicator, const struct group *group,
                            int64_t now_ns)
{
    const struct position *position;
    uint64_t lowest_count = UINT64_MAX;
    uint64_t balance = 0;

    communicator->is_ignored = false;
    communicator->is_unsure = false;
    communicator->known_count = 0;
    MAP_FOR_EACH(position, &communicator->positions) {
        if (!position_is_known(position, now_ns))
            continue;
        communicator->known_count++;
        communicator->is_unsure |= position->report.is_unsure;
        communicator->is_ignored |=
            position_has_left(position) &&
            position_left_ns(position) < group->moved_ns - ABANDONED_AFTER_NS;
        balance += position->report.p2p_balance;
        if (position->report.launch_count < lowest_count)
            lowest_count = position->report.launch_count;
    }
    communicator->has_unmet_p2p =
        balance != 0 && !communicator->is_unsure && !communicator->is_ignored;
    return communicator->is_unsure ? UINT64_MAX : lowest_count;
}

static void survey_communicator(struct health_communicator *communicator, const struct group *group,
                                int64_t now_ns)
{
    const uint64_t lowest_count = count_known(communicator, group, now_ns);
    const struct position *position;

    communicator->furthest = NULL;
    communicator->has_network_waiter = false;
    MAP_FOR_EACH(position, &communicator->positions) {
        const struct position *furthest = communicator->furthest;

        if (communicator->is_ignored || !is_present(position, now_ns))
            continue;
        position->worker->marks.is_in_network |= position->report.is_in_network;
        communicator->has_network_waiter |= position->report.is_in_network;
        if (!is_held_up(position, lowest_count))
            continue;
        position->worker->marks.waits = true;
        if (!furthest || position->report.launch_count > furthest->report.launch_count)
            communicator->furthest = position;
    }
    communicator->has_waiter =
        communicator->furthest || communicator->has_network_waiter ||
        (communicator->has_unmet_p2p && communicator->known_count == communicator->size);
}

bool waits_survey(struct group *group, int64_t now_ns)
{
    bool has_waiter = false;

    FOR_EACH_WORKER(worker, group)
        worker->marks = (struct worker_marks){0};
    FOR_EACH_COMMUNICATOR(communicator, group) {
        survey_communicator(communicator, group, now_ns);
        has_waiter |= communicator->has_waiter;
    }
    return has_waiter;
}

bool waits_fetch(struct job_health *job, struct position *position, uint32_t details)
{
    if ((position->report.details & details) == details || !is_present(position, job->now_ns))
        return true;
    if ((position->asked_details & details) != details) {
        /* The answer replaces what it has. */
        position->asked_details |= details | position->report.details;
        position->asked_ns = job->now_ns;
        job->site->ask(job->site->context, position->communicator->id, position->report.rank,
                       position->asked_details);
    }
    if (job->now_ns - position->asked_ns >= ANSWER_TIMEOUT_NS)
        return true;
    job->stall_valid_ns =
        clock_earlier(job->stall_valid_ns, position->asked_ns + ANSWER_TIMEOUT_NS);
    return false;
}

bool waits_fetch_peers(struct job_health *job, const struct health_communicator *communicator)
{
    struct position *position;
    bool has_all = true;

    MAP_FOR_EACH(position, &communicator->positions)
        has_all &= waits_fetch(job, position, DETAIL_PEERS);
    return has_all;
}

static void add_p2p_waits(const struct position *position, int64_t now_ns)
{
    for (size_t i = 0; i < position->report.peer_count; i++) {
        const struct report_peer *own = &position->report.peers[i];
        const struct position *other = own->channel == PEER_LAUNCHES
                                           ? position_of(position->communicator, own->rank, now_ns)
                                           : NULL;

        if (!other || !(other->report.details & DETAIL_PEERS))
            continue;

        const struct report_peer *found =
            intake_find_peer(other, position->report.rank, PEER_LAUNCHES);
        const struct report_peer theirs = found ? *found : (struct report_peer){0};

        if ((int32_t)(own->posted - theirs.offered) > 0 ||
            ((int32_t)(own->offered - theirs.posted) > 0 && !has_sent_all(position))) {
            position->worker->marks.waits = true;
            other->worker->marks.is_behind = true;
            other->worker->marks.is_first = true;
        }
    }
}

bool waits_add_p2p(struct job_health *job, struct group *group)
{
    const struct position *position;
    bool has_all = true;

    FOR_EACH_COMMUNICATOR(communicator, group)
        has_all &= !communicator->has_unmet_p2p || waits_fetch_peers(job, communicator);
    FOR_EACH_COMMUNICATOR(communicator, group) {
        if (!has_all || !communicator->has_unmet_p2p)
            continue;
        MAP_FOR_EACH(position, &communicator->positions) {
            if (is_present(position, job->now_ns))
                add_p2p_waits(position, job->now_ns);
        }
    }
    return has_all;
}

static int64_t last_launch_ns(const struct position *position)
{
    const struct report_position *report = &position->report;

    if (report->launch_list_count == 0)
        return INT64_MIN;
    return position->heard_ns - report->launches[report->launch_list_count - 1].age_ns;
}

/* Nothing shows whether a collective over NVLink has ended, so it may be waiting in its last. */
static bool may_wait_for_unknown(const struct health_worker *worker)
{
    const struct position *latest = NULL;
    const struct position *position;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        if (!latest || last_launch_ns(position) > last_launch_ns(latest))
            latest = position;
    }
    return latest && latest->communicator->known_count < latest->communicator->size &&
           !latest->report.has_network;
}

bool waits_is_free(const struct health_worker *worker, int64_t now_ns)
{
    return worker_is_live(worker, now_ns) && !worker->marks.waits && !worker->marks.is_in_network &&
           !may_wait_for_unknown(worker);
}

static bool is_behind(const struct position *position, int64_t now_ns)
{
    const struct position *furthest = position->communicator->furthest;

    return furthest && is_present(position, now_ns) &&
           position->report.launch_count < furthest->report.launch_count;
}

/*
 * A rank may wait in a collective that all have launched, because another's GPU is stuck in an
 * earlier one. It then looks free, but is behind only where the other victims are too.
 */
static void mark_laggards(const struct health_communicator *communicator, int64_t now_ns)
{
    const struct position *position;
    bool are_all_free = true;

    MAP_FOR_EACH(position, &communicator->positions)
        are_all_free &= !is_behind(position, now_ns) || waits_is_free(position->worker, now_ns);
    MAP_FOR_EACH(position, &communicator->positions) {
        position->worker->marks.is_behind |= is_behind(position, now_ns);
        position->worker->marks.is_first |= is_behind(position, now_ns) && are_all_free;
    }
}

void waits_name_laggards(struct group *group, struct finding *finding, int64_t now_ns)
{
    bool has_first = false;

    FOR_EACH_COMMUNICATOR(communicator, group) {
        if (communicator->furthest)
            mark_laggards(communicator, now_ns);
    }
    FOR_EACH_WORKER(worker, group)
        has_first |= worker->marks.is_first && waits_is_free(worker, now_ns);
    FOR_EACH_WORKER(worker, group) {
        if ((has_first ? worker->marks.is_first : worker->marks.is_behind) &&
            waits_is_free(worker, now_ns))
            finding_name(finding, worker);
    }
}

static struct health_worker *sole_laggard(const struct health_communicator *communicator,
                                          int64_t now_ns)
{
    struct health_worker *laggard = NULL;
    const struct position *position;

    if (communicator->size < 3 || communicator->known_count < communicator->size)
        return NULL;
    MAP_FOR_EACH(position, &communicator->positions) {
        if (is_behind(position, now_ns) && laggard)
            return NULL;
        laggard = is_behind(position, now_ns) ? position->worker : laggard;
    }
    return laggard;
}

void waits_name_outlier(const struct group *group, struct finding *finding, int64_t now_ns)
{
    struct health_worker *outlier = NULL;

    FOR_EACH_COMMUNICATOR(communicator, group) {
        struct health_worker *laggard = sole_laggard(communicator, now_ns);

        if (laggard && outlier && laggard != outlier)
            return;
        outlier = laggard ? laggard : outlier;
    }
    if (outlier && outlier->marks.waits)
        finding_name(finding, outlier);
}

void waits_say_waiters(const struct group *group, struct finding *finding)
{
    uint32_t count = 0;
    uint32_t all = 0;

    FOR_EACH_WORKER(worker, group) {
        count += worker->marks.waits || worker->marks.is_in_network;
        all++;
    }
    if (count == 0)
        finding_say(finding, "a send or a receive is unmet");
    else
        finding_say(finding, "%s of %s ranks %s", finding_number(count).text,
                    finding_number(all > group->size ? all : group->size).text,
                    count == 1 ? "waits" : "wait");
}

/* In the largest communicator where others have launched more; or NULL. */
static const struct position *find_lag(const struct health_worker *worker)
{
    const struct position *found = NULL;
    const struct position *position;

    LIST_FOREACH(position, &worker->positions, in_worker) {
        const struct position *furthest = position->communicator->furthest;

        if (furthest && furthest->report.launch_count > position->report.launch_count &&
            (!found || position->communicator->size > found->communicator->size))
            found = position;
    }
    return found;
}

void waits_say_progress(const struct group *group, struct finding *finding, int64_t now_ns)
{
    const struct position *lag = find_lag(finding->workers[0]);
    const struct position *position;
    uint64_t shape = launch_shape(COLLECTIVE_KINDS, 0);
    uint32_t count = 0;

    if (!lag) {
        waits_say_waiters(group, finding);
        finding_say(finding, "; ");
        finding_say_culprits(finding);
        return;
    }
    MAP_FOR_EACH(position, &lag->communicator->positions) {
        if (is_present(position, now_ns) &&
            position->report.launch_count > lag->report.launch_count) {
            waits_find_shape(position, lag->report.launch_count, &shape);
            count++;
        }
    }
    finding_say(finding, "%s of %s ranks %s%s in %s %s; ", finding_number(count).text,
                finding_number(lag->communicator->size).text,
                lag->communicator->size < group->size ? "of one communicator " : "",
                count == 1 ? "is" : "are", finding_kind(shape),
                finding_number(lag->report.launch_count + 1).text);
    finding_say_culprits(finding);
    finding_say(finding, " last launched %s, and", finding_number(lag->report.launch_count).text);
}
