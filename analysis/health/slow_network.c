#include "analysis/health/slow_network.h"

#include "analysis/health/finding.h"
#include "analysis/health/late.h"
#include "analysis/health/pace.h"
#include "analysis/health/paths.h"
#include "common/base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define CONFIRMING_NS (CONFIRMING_INTERVALS * PROGRESS_INTERVAL_NS)

/* Sharing a link with n other jobs slows a connection by up to n + 1 times, and this much more. */
#define SHARING_SLACK 1.5

/* Of the worst connection's excess: the least of a slow and a mildly slow one; a sound one's most.
 */
#define SLOW_SHARE 0.5
#define MILD_SHARE 0.25
#define SOUND_SHARE 0.1

static bool has_lasted(int64_t since_ns, int64_t now_ns)
{
    return since_ns != 0 && now_ns - since_ns >= CONFIRMING_NS;
}

static bool find_holds(const struct job_health *job, const struct group *group,
                       struct finding *finding)
{
    const bool is_slowed = group->network_slow_since_ns != 0;

    /* A paced job is often held while it would have had to share the link anyway. */
    if (group->held_since_ns == 0 ||
        !(job->site->is_limited || (is_slowed && group->held_share >= group->network_loss / 2)))
        return false;
    if (!has_lasted(group->held_since_ns, job->now_ns))
        return true;
    finding->cause = HEALTH_PACING;
    finding->since_ns = group->held_since_ns;
    finding->cost = is_slowed ? group->network_loss : 0;
    finding_say(finding, "%s holds its sends for %.0f%% of the time",
                job->site->is_limited ? "an operator's limit" : "pacing", 100 * group->held_share);
    return true;
}

/* Whether it is recent, and both of its ends are known. */
static bool is_evidence(const struct job_health *job, const struct health_worker *sender,
                        const struct tail_history *history)
{
    return history->heard_ns >= sender->heard_ns - 2 * sender->pace.span_ns &&
           paths_worker(job, &history->pair, history->pair.to) &&
           paths_worker(job, &history->pair, history->pair.from) == sender;
}

/* The connection that has slowed the most, of those that have for so many intervals; or NULL. */
static const struct tail_history *find_slowest(const struct job_health *job,
                                               const struct group *group, uint32_t intervals)
{
    const struct tail_history *slowest = NULL;

    FOR_EACH_WORKER(worker, group) {
        for (size_t i = 0; i < worker->pace.tail_count; i++) {
            const struct tail_history *history = &worker->pace.tails[i];

            if (history->slow_count >= intervals && is_evidence(job, worker, history) &&
                (!slowest || history->mean_excess > slowest->mean_excess))
                slowest = history;
        }
    }
    return slowest;
}

struct evidence {
    const struct tail_history *worst;
    struct pair_list slow;
    struct pair_list sound;
    /* The slowest of the mildly slow connections that share just one host with the worst. */
    const struct tail_history *mild;
    bool spans_hosts; /* the slow ones are not all between the same two */
};

static int count_shared_hosts(const struct job_health *job, const struct rank_pair *one,
                              const struct rank_pair *other)
{
    const char *from = paths_host(job, other, other->from);
    const char *to = paths_host(job, other, other->to);
    const uint32_t ends[] = {one->from, one->to};
    int count = 0;

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const char *host = paths_host(job, one, ends[i]);

        count += strcmp(host, from) == 0 || strcmp(host, to) == 0;
    }
    return count;
}

static void weigh(const struct job_health *job, const struct tail_history *history,
                  struct evidence *evidence)
{
    const double share = history->mean_excess / evidence->worst->mean_excess;

    if (history->slow_count == 0 && share < SOUND_SHARE)
        paths_add(&evidence->sound, history->pair);
    if (history->slow_count < CONFIRMING_INTERVALS - 1 || share < MILD_SHARE)
        return;

    const int shared = count_shared_hosts(job, &history->pair, &evidence->worst->pair);

    if (share >= SLOW_SHARE) {
        paths_add(&evidence->slow, history->pair);
        evidence->spans_hosts |= shared < 2;
    } else if (shared == 1 &&
               (!evidence->mild || history->mean_excess > evidence->mild->mean_excess)) {
        evidence->mild = history;
    }
}

/* A slow link disturbs other connections a little, so those may only decide between two hosts. */
static void gather(const struct job_health *job, const struct group *group,
                   struct evidence *evidence)
{
    FOR_EACH_WORKER(worker, group) {
        for (size_t i = 0; i < worker->pace.tail_count; i++) {
            const struct tail_history *history = &worker->pace.tails[i];

            if (history->count >= CONFIRMING_INTERVALS && is_evidence(job, worker, history))
                weigh(job, history, evidence);
        }
    }
    if (evidence->mild && !evidence->spans_hosts)
        paths_add(&evidence->slow, evidence->mild->pair);
}

static void describe(const struct path_answer *answer, double factor, struct finding *finding)
{
    const double shared_factor = (answer->other_jobs + 1) / (1 - answer->nearby_background);
    const bool may_be_shared = shared_factor > 1 && factor <= SHARING_SLACK * shared_factor;

    if (!answer->is_degraded && (answer->has_background || may_be_shared)) {
        finding->cause = HEALTH_NEIGHBOUR;
        finding->worker_count = 0;
        finding_say(finding, "other traffic %s sends ",
                    answer->has_background ? "slows" : "may be what slows");
        finding_say_connections(finding);
    } else if (finding->worker_count > 0) {
        finding->cause = HEALTH_SLOW_NIC;
        finding_say(finding, "sends through the NIC of ");
        finding_say_culprits(finding);
        finding_say(finding, " have become slower");
    } else {
        finding->cause = HEALTH_SLOW_LINK;
        finding_say(finding, "sends have become slower ");
        finding_say_connections(finding);
    }
}

static void find_connections(const struct job_health *job, const struct group *group,
                             const struct tail_history *slowest, struct finding *finding)
{
    struct evidence evidence = {.worst = slowest};

    gather(job, group, &evidence);
    if (evidence.slow.count > 0) {
        const struct path_answer answer =
            paths_examine(job, &evidence.slow, &evidence.sound, finding);

        describe(&answer, exp(slowest->mean_excess), finding);
        finding->since_ns = clock_later(slowest->slow_since_ns, group->network_slow_since_ns);
        finding->cost = group->network_loss;
    }
    free(evidence.slow.items);
    free(evidence.sound.items);
}

/* Whoever waits for a late rank spends longer in collectives, and the sends near it back up. */
static bool is_waiting_for_rank(const struct group *group)
{
    FOR_EACH_WORKER(worker, group) {
        if (worker->pace.lateness.count > 0 && late_explains_slowdown(worker))
            return true;
    }
    return false;
}

bool slow_network_find(const struct job_health *job, const struct group *group,
                       struct finding *finding)
{
    if (is_waiting_for_rank(group))
        return false;
    if (find_holds(job, group, finding))
        return true;
    if (group->network_slow_since_ns == 0 || !find_slowest(job, group, 1))
        return false;

    const struct tail_history *slowest = find_slowest(job, group, CONFIRMING_INTERVALS);

    if (slowest && has_lasted(group->network_slow_since_ns, job->now_ns))
        find_connections(job, group, slowest, finding);
    return true;
}
