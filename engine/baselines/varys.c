/*
 * Varys (Chowdhury, Zhong and Stoica, SIGCOMM 2014): smallest effective bottleneck first. A coflow
 * is the collectives that a job has running. Each coflow in turn gets the least speeds at which
 * they finish together soonest (the paper's MADD), and then what is left is handed out in the same
 * order.
 */
#include "common/base/array.h"
#include "engine/policy/ranking.h"

#include <stdlib.h>

struct coflow {
    double remaining_s; /* at its bottleneck, alone */
    double total_s;     /* the most that this has been since the job was last idle */
};

struct varys {
    double *link_s; /* scratch, all zero between uses */
    size_t link_capacity;
};

static bool regroup(void *state, const struct policy_group *group)
{
    struct varys *varys = state;

    return ARRAY_RESERVE(varys->link_s, varys->link_capacity, group->link_count);
}

static void clear(void *state)
{
    struct varys *varys = state;

    free(varys->link_s);
}

static void ready(void *state, const struct policy_group *group,
                  struct policy_communicator *communicator)
{
    (void)state;
    (void)group;
    if (communicator->job->running_count == 1)
        *(struct coflow *)communicator->job->state = (struct coflow){0};
}

/* The end of the coflow that starts at that rank. */
static size_t coflow_end(const struct rank *ranks, size_t first, size_t count)
{
    size_t end = first + 1;

    while (end < count && ranks[end].communicator->job == ranks[first].communicator->job)
        end++;
    return end;
}

/* How long the coflow needs with the `spare` part of each link, or with all of it if NULL. */
static double finish_s(double *link_s, const struct rank *ranks, size_t count, const double *spare)
{
    double longest_s = 0;

    for (size_t i = 0; i < count; i++) {
        const struct policy_communicator *own = ranks[i].communicator;

        longest_s = fmax(longest_s, own->remaining_s);
        for (size_t j = 0; j < own->load_count; j++)
            link_s[own->loads[j].link] += own->remaining_s * own->loads[j].share;
    }
    for (size_t i = 0; i < count; i++) {
        const struct policy_communicator *own = ranks[i].communicator;

        for (size_t j = 0; j < own->load_count; j++) {
            const uint32_t link = own->loads[j].link;

            if (link_s[link] > 0)
                longest_s = fmax(longest_s, link_s[link] / (spare ? fmax(spare[link], 0) : 1));
            link_s[link] = 0;
        }
    }
    return longest_s;
}

static double job_serial(const struct policy_communicator *communicator)
{
    return (double)communicator->job->serial;
}

static double bottleneck_s(const struct policy_communicator *communicator)
{
    const struct coflow *coflow = communicator->job->state;

    return coflow->remaining_s / communicator->job->weight;
}

static void rank_coflows(struct varys *varys, const struct policy_group *group)
{
    struct rank *ranks = group->ranks;

    ranking_sort_by(group, job_serial);
    for (size_t first = 0, end; first < group->running_count; first = end) {
        struct coflow *coflow = ranks[first].communicator->job->state;

        end = coflow_end(ranks, first, group->running_count);
        coflow->remaining_s = finish_s(varys->link_s, ranks + first, end - first, NULL);
        coflow->total_s = fmax(coflow->total_s, coflow->remaining_s);
    }
    ranking_sort_by(group, bottleneck_s);
    for (size_t i = 0; i < group->running_count; i++) {
        const struct coflow *coflow = ranks[i].communicator->job->state;

        ranks[i].siblings_s = fmax(coflow->total_s - ranks[i].communicator->total_s, 0);
    }
}

static int64_t decide(void *state, const struct policy_group *group)
{
    struct varys *varys = state;
    const struct rank *ranks = group->ranks;

    rank_coflows(varys, group);
    ranking_protect(group);
    for (size_t first = 0, end; first < group->running_count; first = end) {
        end = coflow_end(ranks, first, group->running_count);

        const double together_s =
            finish_s(varys->link_s, ranks + first, end - first, group->maxmin->spare);

        for (size_t i = first; i < end && isfinite(together_s); i++) {
            struct demand *demand = &group->demands[i];

            maxmin_grant(group->maxmin, demand,
                         fmin(ranks[i].communicator->remaining_s / together_s,
                              maxmin_headroom(group->maxmin, demand)));
        }
    }
    return ranking_serve(group);
}

const struct policy policy_varys = {
    .name = "varys",
    .summary = "the least time left at its bottleneck first",
    .is_in_network = true,
    .state_bytes = sizeof(struct varys),
    .job_state_bytes = sizeof(struct coflow),
    .clear = clear,
    .regroup = regroup,
    .ready = ready,
    .decide = decide,
};
