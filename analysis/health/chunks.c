#include "analysis/health/chunks.h"

#include "analysis/health/finding.h"
#include "analysis/health/intake.h"
#include "analysis/health/paths.h"
#include "analysis/health/waits.h"

#include <stdlib.h>
#include <string.h>

/* The counts wrap. */
static bool exceeds(uint32_t count, uint32_t other)
{
    return (int32_t)(count - other) > 0;
}

/* The first chunk that either end has yet to see through is offered, and has a place to go. */
static bool is_dead(const struct report_peer *sender, const struct report_peer *receiver)
{
    const uint32_t done =
        exceeds(sender->completed, receiver->arrived) ? receiver->arrived : sender->completed;

    return !sender->is_relaying && exceeds(sender->offered, done) &&
           exceeds(receiver->posted, done);
}

static void examine_position(const struct position *position, struct pair_list *dead,
                             int64_t now_ns)
{
    const struct health_communicator *communicator = position->communicator;
    struct worker_marks *marks = &position->worker->marks;

    for (size_t i = 0; i < position->report.peer_count; i++) {
        const struct report_peer *own = &position->report.peers[i];

        if (own->channel == PEER_LAUNCHES)
            continue;
        marks->has_backlog |= own->offered != own->completed;
        marks->has_arrivals |= exceeds(own->arrived, own->consumed);

        const struct position *sender = position_of(communicator, own->rank, now_ns);

        if (!sender || position_has_left(sender))
            continue;

        const struct report_peer *theirs =
            intake_find_peer(sender, position->report.rank, own->channel);

        /* A socket's buffer takes chunks for which no receive is posted. */
        sender->worker->marks.has_backlog |=
            theirs && !theirs->is_relaying && exceeds(theirs->offered, own->posted);
        if (!exceeds(own->posted, own->consumed))
            continue;
        sender->worker->marks.is_awaited |= exceeds(own->posted, own->arrived);
        sender->worker->marks.owes_send |=
            exceeds(own->posted, own->arrived) && (own->channel & PEER_CHANNEL_P2P);
        if (theirs && is_dead(theirs, own))
            paths_add(dead, (struct rank_pair){communicator->id, own->rank, position->report.rank});
    }
}

static void accuse(const struct job_health *job, const struct group *group,
                   const struct pair_list *dead, struct finding *finding)
{
    paths_examine(job, dead, &(struct pair_list){0}, finding);
    finding->cause = finding->worker_count > 0 ? HEALTH_DEAD_NIC : HEALTH_DEAD_LINK;
    waits_say_waiters(group, finding);
    if (finding->cause == HEALTH_DEAD_NIC) {
        finding_say(finding, "; the NIC of ");
        finding_say_culprits(finding);
        finding_say(finding, " moves nothing");
    } else {
        finding_say(finding, "; nothing moves ");
        finding_say_connections(finding);
    }
}

bool chunks_examine(struct job_health *job, const struct group *group, struct finding *finding)
{
    const struct position *position;
    struct pair_list dead = {0};
    bool has_all = true;

    FOR_EACH_COMMUNICATOR(communicator, group)
        has_all &= !communicator->has_network_waiter || waits_fetch_peers(job, communicator);
    FOR_EACH_COMMUNICATOR(communicator, group) {
        if (!has_all || !communicator->has_network_waiter)
            continue;
        MAP_FOR_EACH(position, &communicator->positions) {
            if (!position->report.is_closed && worker_is_live(position->worker, job->now_ns))
                examine_position(position, &dead, job->now_ns);
        }
    }
    if (dead.count > 0)
        accuse(job, group, &dead, finding);
    free(dead.items);
    return has_all;
}

static bool is_stuck(const struct health_worker *worker)
{
    return worker->marks.has_arrivals && !worker->marks.has_backlog;
}

void chunks_name_stuck_gpus(const struct group *group, struct finding *finding)
{
    const char *host = NULL;

    FOR_EACH_WORKER(worker, group) {
        if (is_stuck(worker) && host && strcmp(worker->host, host) != 0)
            return;
        host = is_stuck(worker) ? worker->host : host;
    }
    FOR_EACH_WORKER(worker, group) {
        if (is_stuck(worker))
            finding_name(finding, worker);
    }
}
