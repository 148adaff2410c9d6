#include "sim/report/variant.h"

#include "engine/registry.h"

static bool run_on_seeds(const struct study *study, struct sweep sweep,
                         struct sweep_results *results, struct error *error)
{
    sweep.policy_count = 1;
    sweep.first_seed = study->runs[0].seed;
    sweep.seed_count = study->seed_count;
    sweep.progress = study->progress;
    sweep.context = study->context;
    return sweep_run(&sweep, results, error);
}

/* The testbed's figures are not set against simulated ones: its baseline is simulated too. */
bool variant_compare(const struct study *study, size_t baseline, struct sweep variant,
                     double *ratios, struct error *error)
{
    const struct policy *policy = policy_find(REPORT_BASELINE, error);
    const struct sweep given = {.scenario = study->scenario, .policies = &policy};
    struct sweep_results before = {0};
    struct sweep_results after = {0};

    if (!variant.policies)
        variant.policies = &policy;

    const bool ok = policy && run_on_seeds(study, variant, &after, error) &&
                    (!study->is_from_testbed || run_on_seeds(study, given, &before, error));

    for (size_t seed = 0; ok && seed < study->seed_count; seed++) {
        const struct run_result *run =
            before.runs ? &before.runs[seed] : &study->runs[seed * study->policy_count + baseline];

        for (size_t i = 0; i < study->scenario->job_count; i++)
            ratios[i] += after.runs[seed].jobs[i].iteration_s / run->jobs[i].iteration_s /
                         (double)study->seed_count;
    }
    sweep_results_clear(&before);
    sweep_results_clear(&after);
    return ok;
}
