#include "cli/ab_test.h"

#include "cli/status_text.h"
#include "common/base/clock.h"
#include "common/base/estimate.h"
#include "common/base/map.h"
#include "common/base/name.h"
#include "common/base/random.h"
#include "common/base/units.h"
#include "common/json/json.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>

/* The scheduler is asked to hold a turn's mode for three of these at a time. */
#define RENEWAL_NS (2 * SECOND_NS)

/* The first part of each turn is not measured: jobs need a few iterations to fall into step. */
#define SETTLING_DIVISOR 5

enum {
    OFF,
    ON
};

struct trial_job {
    char key[2][NAME_BYTES]; /* its name and tenant */
    uint64_t marked_bytes;
    uint64_t mark;         /* the reading at which it had them */
    double bytes_per_s[2]; /* in this pair's turns; 0 where it did not run throughout */
    struct estimate log_gain;
};

struct trial {
    struct control *control;
    int stop_fd;
    bool has_begun;
    bool is_stopped;
    bool has_several_tenants;
    struct random random;
    struct map jobs;
    uint64_t mark;
    int64_t marked_ns;
};

static bool ask_for(struct trial *trial, enum mode mode, struct error *error)
{
    const struct request request = {.command = REQUEST_AB_TEST,
                                    .mode = mode,
                                    .continues = trial->has_begun,
                                    .duration_ns = 3 * RENEWAL_NS};
    const char *remark;

    if (!control_tell(trial->control, &request, &remark, error))
        return false;
    trial->has_begun = true;
    return true;
}

static bool hold(struct trial *trial, enum mode mode, int64_t span_ns, struct error *error)
{
    const int64_t end_ns = clock_now_ns() + span_ns;
    struct pollfd stop = {trial->stop_fd, POLLIN, 0};

    for (int64_t now_ns; !trial->is_stopped && (now_ns = clock_now_ns()) < end_ns;) {
        if (!ask_for(trial, mode, error))
            return false;
        trial->is_stopped =
            poll(&stop, 1, clock_timeout_ms(clock_earlier(end_ns, now_ns + RENEWAL_NS), now_ns)) >
            0;
    }
    return true;
}

static struct trial_job *find_job(struct trial *trial, const struct status_job *status)
{
    struct trial_job wanted = {0};

    name_copy(wanted.key[0], status->name);
    name_copy(wanted.key[1], status->tenant);

    struct trial_job *job = map_get(&trial->jobs, wanted.key, sizeof wanted.key);

    if (job)
        return job;
    job = malloc(sizeof *job);
    if (!job || !map_put(&trial->jobs, wanted.key, sizeof wanted.key, job)) {
        free(job);
        return NULL;
    }
    *job = wanted;
    return job;
}

/* Sets each job's speed on this side of the pair to that since the last reading. */
static bool take_reading(struct trial *trial, int side, struct error *error)
{
    struct status status;
    struct trial_job *job;

    if (!control_status(trial->control, &status, error))
        return false;

    const int64_t now_ns = clock_now_ns();

    trial->has_several_tenants |= status.tenant_count > 1;
    MAP_FOR_EACH(job, &trial->jobs)
        job->bytes_per_s[side] = 0;
    for (const struct status_job *each = status.jobs; each < status.jobs + status.job_count;
         each++) {
        if (each->ended)
            continue;
        job = find_job(trial, each);
        if (!job)
            return error_no_memory(error);
        if (job->mark == trial->mark && job->mark > 0 && each->collective_bytes > job->marked_bytes)
            job->bytes_per_s[side] = (double)(each->collective_bytes - job->marked_bytes) /
                                     clock_seconds(now_ns - trial->marked_ns);
        job->marked_bytes = each->collective_bytes;
        job->mark = trial->mark + 1;
    }
    trial->mark++;
    trial->marked_ns = now_ns;
    return true;
}

static bool run_turn(struct trial *trial, int side, int64_t mean_ns, struct error *error)
{
    const enum mode mode = side == ON ? MODE_ACTIVE : MODE_OBSERVE;
    const int64_t span_ns = (int64_t)((double)mean_ns * (0.5 + random_uniform(&trial->random)));
    const int64_t settling_ns = span_ns / SETTLING_DIVISOR;

    return hold(trial, mode, settling_ns, error) && take_reading(trial, side, error) &&
           hold(trial, mode, span_ns - settling_ns, error) && take_reading(trial, side, error);
}

static bool run_pair(struct trial *trial, int64_t turn_ns, struct error *error)
{
    const int first = random_uniform(&trial->random) < 0.5 ? ON : OFF;
    struct trial_job *job;

    if (!run_turn(trial, first, turn_ns, error) ||
        !run_turn(trial, ON + OFF - first, turn_ns, error))
        return false;
    MAP_FOR_EACH(job, &trial->jobs) {
        if (!trial->is_stopped && job->bytes_per_s[ON] > 0 && job->bytes_per_s[OFF] > 0)
            estimate_add(&job->log_gain, log(job->bytes_per_s[ON] / job->bytes_per_s[OFF]));
    }
    return true;
}

/* How much faster it ran with orders, at so many half-widths of the 95% interval from the mean. */
static double gain(const struct trial_job *job, double half_widths)
{
    const double offset = half_widths == 0 ? 0 : half_widths * estimate_ci95(&job->log_gain);

    return expm1(estimate_mean(&job->log_gain) + offset);
}

static bool print_json(const struct trial *trial, struct error *error)
{
    const struct trial_job *job;
    struct json json;

    json_start(&json, stdout);
    json_open_object(&json, NULL);
    json_open_array(&json, "jobs");
    MAP_FOR_EACH(job, &trial->jobs) {
        json_open_object(&json, NULL);
        json_string(&json, "name", job->key[0]);
        json_string(&json, "tenant", job->key[1]);
        json_count(&json, "pairs", job->log_gain.count);
        json_number(&json, "gain", gain(job, 0));
        json_number(&json, "gain_low", gain(job, -1));
        json_number(&json, "gain_high", gain(job, 1));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    return json_finish(&json, error);
}

static void print_row(const struct trial_job *job, bool names_tenant)
{
    const double low = gain(job, -1);
    const double high = gain(job, 1);

    printf("%-24s %5" PRIu64,
           status_text_of_name(job->key[0], names_tenant ? job->key[1] : NULL).text,
           job->log_gain.count);
    if (job->log_gain.count < 2)
        puts("  too little to tell; it needs several collectives in each turn");
    else
        printf("  %+6.1f%%  %+6.1f%% to %+6.1f%%  %s\n", 100 * gain(job, 0), 100 * low, 100 * high,
               low > 0    ? "faster"
               : high < 0 ? "slower"
                          : "no clear effect");
}

static bool print_result(const struct trial *trial, bool as_json, struct error *error)
{
    const struct trial_job *job;

    if (as_json)
        return print_json(trial, error);
    printf("%-24s PAIRS    SPEED        95%% INTERVAL  WITH ORDERS IT IS\n", "JOB");
    MAP_FOR_EACH(job, &trial->jobs)
        print_row(job, trial->has_several_tenants);
    return true;
}

bool trial_run(struct control *control, const struct trial_plan *plan, int stop_fd,
               struct error *error)
{
    const int64_t pair_count = plan->duration_ns / (2 * plan->turn_ns);
    struct trial trial = {
        .control = control, .stop_fd = stop_fd, .random = {(uint64_t)clock_now_ns()}};
    struct error afterwards;
    bool has_run = true;

    for (int64_t pair = 1; has_run && !trial.is_stopped && pair <= pair_count; pair++) {
        has_run = run_pair(&trial, plan->turn_ns, error);
        if (has_run && !trial.is_stopped)
            fprintf(stderr, "pair %" PRId64 " of %" PRId64 " is done\n", pair, pair_count);
    }
    /*
     * If this is lost, the scheduler goes back by itself. What was measured is printed regardless.
     */
    if (has_run)
        ask_for(&trial, MODE_UNSET, &afterwards);
    if (trial.has_begun)
        has_run = print_result(&trial, plan->as_json, has_run ? error : &afterwards) && has_run;
    map_free_values(&trial.jobs);
    return has_run;
}
