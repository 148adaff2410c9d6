#include "analysis/health/paths.h"

#include "analysis/health/finding.h"
#include "common/base/array.h"

#include <string.h>

#define MAX_PAIRS 1024

void paths_add(struct pair_list *list, struct rank_pair pair)
{
    const struct rank_pair *last = list->count > 0 ? &list->items[list->count - 1] : NULL;

    /* A pair's channels come one after another. */
    if (list->count < MAX_PAIRS && !(last && memcmp(last, &pair, sizeof pair) == 0))
        (void)ARRAY_APPEND(list->items, list->capacity, list->count, pair);
}

struct health_worker *paths_worker(const struct job_health *job, const struct rank_pair *pair,
                                   uint32_t rank)
{
    const struct health_communicator *communicator =
        map_get(&job->communicators, &pair->communicator, sizeof pair->communicator);
    const struct position *position =
        communicator ? position_of(communicator, rank, job->now_ns) : NULL;

    return position ? position->worker : NULL;
}

const char *paths_host(const struct job_health *job, const struct rank_pair *pair, uint32_t rank)
{
    const struct health_worker *worker = paths_worker(job, pair, rank);

    return worker ? worker->host : "";
}

static bool is_end_of_all(const struct job_health *job, const struct pair_list *pairs,
                          const char *host)
{
    for (const struct rank_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        if (strcmp(paths_host(job, pair, pair->from), host) != 0 &&
            strcmp(paths_host(job, pair, pair->to), host) != 0)
            return false;
    }
    return true;
}

/* Where all are between the same two hosts, only earlier evidence tells which it is. */
static const char *find_common_host(const struct job_health *job, const struct pair_list *pairs)
{
    const char *sender = paths_host(job, pairs->items, pairs->items->from);
    const char *receiver = paths_host(job, pairs->items, pairs->items->to);
    const bool is_sender = is_end_of_all(job, pairs, sender);

    if (is_sender == is_end_of_all(job, pairs, receiver))
        return *job->nic_host && is_end_of_all(job, pairs, job->nic_host) ? job->nic_host : NULL;
    return is_sender ? sender : receiver;
}

static void name_if_on(struct finding *finding, struct health_worker *worker, const char *host)
{
    for (uint32_t i = 0; i < finding_named(finding->worker_count); i++) {
        if (finding->workers[i] == worker)
            return;
    }
    if (host && strcmp(worker->host, host) == 0 && finding->worker_count < HEALTH_MAX_NAMED)
        finding_name(finding, worker);
}

struct path_answer paths_examine(const struct job_health *job, const struct pair_list *bad,
                                 const struct pair_list *sound, struct finding *finding)
{
    const struct path_question question = {bad->items, bad->count, sound->items, sound->count,
                                           find_common_host(job, bad)};
    const struct path_answer answer = job->site->examine_paths(job->site->context, &question);

    for (const struct rank_pair *pair = bad->items; pair < bad->items + bad->count; pair++) {
        struct health_worker *from = paths_worker(job, pair, pair->from);
        struct health_worker *to = paths_worker(job, pair, pair->to);

        if (!from || !to)
            continue;
        finding_name_connection(finding, from, to);
        name_if_on(finding, from, answer.nic_host);
        name_if_on(finding, to, answer.nic_host);
    }
    return answer;
}
