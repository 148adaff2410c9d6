#include "sim/report/packing.h"

#include "analysis/placement/placer.h"
#include "common/base/array.h"
#include "engine/registry.h"
#include "sim/fluid/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Placing a job looks at every node, so this bounds jobs times nodes to a few seconds' work. */
#define MAX_PLACING_STEPS 1e9

struct packer {
    struct scenario scenario; /* borrows all but its jobs, and their hosts and traffic */
    struct placer placer;
    uint32_t *moves_to; /* by node, for the job in hand */
    bool has_moved;
};

/* These give the job hosts and traffic of its own. Storage servers stay where they are. */
static bool move_hosts(struct packer *packer, struct scenario_job *job)
{
    const uint32_t *given = job->hosts;

    job->hosts = array_create(job->host_count, sizeof *job->hosts);
    if (!job->hosts)
        return false;
    placer_take(&packer->placer, job->host_count, job->start_ns, job->stop_ns, job->hosts);
    for (size_t i = 0; i < job->host_count; i++) {
        packer->has_moved |= job->hosts[i] != given[i];
        packer->moves_to[given[i]] = job->hosts[i];
    }
    return true;
}

static bool move_traffic(const uint32_t *moves_to, struct scenario_job *job)
{
    const struct traffic *given = job->traffic;

    job->traffic = array_create(job->traffic_count, sizeof *job->traffic);
    for (size_t i = 0; job->traffic && i < job->traffic_count; i++) {
        struct connection *flows = array_create(given[i].flow_count, sizeof *flows);

        if (!flows)
            return false;
        job->traffic[i] = given[i];
        job->traffic[i].flows = flows;
        for (size_t k = 0; k < given[i].flow_count; k++) {
            flows[k] = given[i].flows[k];
            flows[k].from = moves_to[flows[k].from];
            flows[k].to = moves_to[flows[k].to];
        }
    }
    return job->traffic;
}

/* Only hosts that the jobs already have are handed out: the others may be somebody else's. */
static bool offer_hosts(struct packer *packer)
{
    const struct fabric *fabric = &packer->scenario.fabric;
    bool *is_offered = array_create(fabric->node_count, sizeof *is_offered);

    if (!is_offered)
        return false;
    for (uint32_t i = 0; i < fabric->node_count; i++)
        packer->moves_to[i] = i;
    for (size_t i = 0; i < packer->scenario.job_count; i++) {
        for (size_t k = 0; k < packer->scenario.jobs[i].host_count; k++)
            is_offered[packer->scenario.jobs[i].hosts[k]] = true;
    }

    const bool ok = placer_start(&packer->placer, fabric, is_offered, PLACEMENT_BEST_FIT, 0);

    free(is_offered);
    return ok;
}

/* As a batch system would meet them; of those that come together, the largest first. */
static int compare_arrivals(const void *a, const void *b)
{
    const struct scenario_job *left = *(struct scenario_job *const *)a;
    const struct scenario_job *right = *(struct scenario_job *const *)b;

    if (left->start_ns != right->start_ns)
        return left->start_ns < right->start_ns ? -1 : 1;
    if (left->host_count != right->host_count)
        return left->host_count > right->host_count ? -1 : 1;
    return (left > right) - (left < right);
}

/* False when memory runs out. */
static bool pack(struct packer *packer, const char **why_not)
{
    const size_t job_count = packer->scenario.job_count;
    struct scenario_job **queue = array_create(job_count, sizeof *queue);
    bool ok = queue && offer_hosts(packer);

    for (size_t i = 0; ok && i < job_count; i++)
        queue[i] = &packer->scenario.jobs[i];
    if (ok)
        qsort(queue, job_count, sizeof *queue, compare_arrivals);
    for (size_t i = 0; ok && i < job_count; i++) {
        if (placer_count_free(&packer->placer, queue[i]->start_ns) < queue[i]->host_count) {
            *why_not = "the jobs share hosts";
            break;
        }
        ok = move_hosts(packer, queue[i]) && move_traffic(packer->moves_to, queue[i]);
    }
    if (!*why_not && !packer->has_moved)
        *why_not = "the jobs are packed already";
    free(queue);
    return ok;
}

static void clear_packer(struct packer *packer, const struct scenario *given)
{
    for (size_t i = 0; packer->scenario.jobs && i < given->job_count; i++) {
        struct traffic *traffic = packer->scenario.jobs[i].traffic;

        if (packer->scenario.jobs[i].hosts != given->jobs[i].hosts)
            free(packer->scenario.jobs[i].hosts);
        if (!traffic || traffic == given->jobs[i].traffic)
            continue;
        for (size_t k = 0; k < given->jobs[i].traffic_count; k++)
            free(traffic[k].flows);
        free(traffic);
    }
    free(packer->scenario.jobs);
    free(packer->moves_to);
    placer_clear(&packer->placer);
}

static bool simulate_baseline(const struct study *study, const struct scenario *scenario,
                              struct sweep_results *results, struct error *error)
{
    const struct policy *policy = policy_find(REPORT_BASELINE, error);
    const struct sweep sweep = {.scenario = scenario,
                                .policies = &policy,
                                .policy_count = 1,
                                .first_seed = study->runs[0].seed,
                                .seed_count = study->seed_count,
                                .progress = study->progress,
                                .context = study->context};

    return policy && sweep_run(&sweep, results, error);
}

/* The testbed's figures are not set against simulated ones: both placements are simulated. */
static bool compare(const struct study *study, size_t baseline, const struct scenario *packed,
                    double *ratios)
{
    struct sweep_results before = {0};
    struct sweep_results after = {0};
    struct error error;
    const bool ok =
        simulate_baseline(study, packed, &after, &error) &&
        (!study->is_from_testbed || simulate_baseline(study, study->scenario, &before, &error));

    for (size_t seed = 0; ok && seed < study->seed_count; seed++) {
        const struct run_result *given =
            before.runs ? &before.runs[seed] : &study->runs[seed * study->policy_count + baseline];

        for (size_t i = 0; i < packed->job_count; i++)
            ratios[i] += after.runs[seed].jobs[i].iteration_s / given->jobs[i].iteration_s /
                         (double)study->seed_count;
    }
    sweep_results_clear(&before);
    sweep_results_clear(&after);
    return ok;
}

bool packing_try(const struct study *study, size_t baseline, double *ratios, const char **why_not)
{
    const struct scenario *given = study->scenario;
    struct packer packer = {
        *given, .moves_to = array_create(given->fabric.node_count, sizeof *packer.moves_to)};

    packer.scenario.jobs = array_create(given->job_count, sizeof *given->jobs);
    if (packer.scenario.jobs && given->job_count > 0)
        memcpy(packer.scenario.jobs, given->jobs, given->job_count * sizeof *given->jobs);
    *why_not = (double)given->job_count * (double)given->fabric.node_count > MAX_PLACING_STEPS
                   ? "there are too many jobs and hosts"
                   : NULL;

    const bool ok = packer.moves_to && packer.scenario.jobs && (*why_not || pack(&packer, why_not));

    /* A fabric may be in pieces, or have a dead link, that the given placement avoids. */
    if (ok && !*why_not && !compare(study, baseline, &packer.scenario, ratios))
        *why_not = "the packed jobs could not run on this fabric";
    clear_packer(&packer, given);
    return ok;
}
