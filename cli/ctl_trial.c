#include "cli/ctl_trial.h"

#include "analysis/ab_test/ab_test.h"
#include "cli/status_text.h"
#include "common/base/clock.h"
#include "common/json/json.h"

#include <inttypes.h>
#include <math.h>

/* A job's time with orders over its time without. */
static double time_ratio(const struct ab_test_job *job, double half_widths)
{
    return job ? 1 / (1 + ab_test_gain(job, -half_widths)) : (double)NAN;
}

static bool print_json(const struct ab_test *test, struct error *error)
{
    const struct ab_test_job *worst = ab_test_worst_job(test);
    const struct ab_test_job *job;
    struct json json;

    json_start(&json, stdout);
    json_number(&json, "gpu_hours_saved", ab_test_saving(test, 0));
    json_number(&json, "gpu_hours_saved_low", ab_test_saving(test, -1));
    json_number(&json, "gpu_hours_saved_high", ab_test_saving(test, 1));
    json_number(&json, "worst_job_ratio", time_ratio(worst, 0));
    json_number(&json, "worst_job_ratio_low", time_ratio(worst, -1));
    json_number(&json, "worst_job_ratio_high", time_ratio(worst, 1));
    json_open_array(&json, "jobs");
    MAP_FOR_EACH(job, &test->jobs) {
        json_open_object(&json, NULL);
        json_string(&json, "name", job->key.name);
        json_string(&json, "tenant", job->key.tenant);
        json_count(&json, "pairs", job->log_gain.count);
        json_number(&json, "gain", ab_test_gain(job, 0));
        json_number(&json, "gain_low", ab_test_gain(job, -1));
        json_number(&json, "gain_high", ab_test_gain(job, 1));
        json_close_object(&json);
    }
    json_close_array(&json);
    return json_finish(&json, error);
}

static void print_row(const struct ab_test_job *job, bool names_tenant)
{
    const double low = ab_test_gain(job, -1);
    const double high = ab_test_gain(job, 1);

    printf("%-24s %5" PRIu64,
           status_text_of_name(job->key.name, names_tenant ? job->key.tenant : NULL).text,
           job->log_gain.count);
    if (job->log_gain.count < 2)
        puts("  too little to tell; it needs several collectives in each --turn");
    else
        printf("  %+6.1f%%  %+6.1f%% to %+6.1f%%  %s\n", 100 * ab_test_gain(job, 0), 100 * low,
               100 * high,
               low > 0    ? "faster"
               : high < 0 ? "slower"
                          : "no clear effect");
}

static void print_outcome(const struct ab_test *test)
{
    const struct ab_test_job *worst = ab_test_worst_job(test);
    const double saved = 100 * ab_test_saving(test, 0);
    const double low = 100 * ab_test_saving(test, -1);
    const double high = 100 * ab_test_saving(test, 1);

    if (!worst || test->log_cost.count < 2)
        return;
    printf("%s %+.1f%% (95%% interval %+.1f%% to %+.1f%%).\n",
           low > 0    ? "Orders are a gain. GPU-hours saved:"
           : high < 0 ? "Orders are a loss. GPU-hours saved:"
                      : "Orders have no clear effect. GPU-hours saved:",
           saved, low, high);
    printf(
        "The worst-treated job, %s, takes %.3f times as long (%.3f to %.3f).\n\n",
        status_text_of_name(worst->key.name, test->has_several_tenants ? worst->key.tenant : NULL)
            .text,
        time_ratio(worst, 0), time_ratio(worst, -1), time_ratio(worst, 1));
}

static bool print_result(const struct ab_test *test, bool as_json, struct error *error)
{
    const struct ab_test_job *job;

    if (as_json)
        return print_json(test, error);
    print_outcome(test);
    printf("%-24s PAIRS    SPEED        95%% INTERVAL  WITH ORDERS IT IS\n", "JOB");
    MAP_FOR_EACH(job, &test->jobs)
        print_row(job, test->has_several_tenants);
    return true;
}

bool ctl_trial(struct control *control, const struct trial_options *options, int stop_fd,
               struct error *error)
{
    const int64_t pair_count = options->duration_ns / (2 * options->period_ns);
    struct ab_test test = {control, stop_fd, .random = {(uint64_t)clock_now_ns()}};
    struct error ignored;
    bool has_run = true;

    for (int64_t pair = 1; has_run && !test.is_stopped && pair <= pair_count; pair++) {
        has_run = ab_test_run_pair(&test, options->period_ns, error);
        if (has_run && !test.is_stopped)
            fprintf(stderr, "pair %" PRId64 " of %" PRId64 " is done\n", pair, pair_count);
    }
    if (has_run)
        ab_test_restore_mode(&test);
    /* What was measured is printed even after a failure. */
    if (test.has_begun)
        has_run = print_result(&test, options->as_json, has_run ? error : &ignored) && has_run;
    map_free_values(&test.jobs);
    return has_run;
}
