#include "analysis/ab_test/ab_test.h"

#include "common/base/clock.h"

#include <math.h>
#include <poll.h>

/* The test renews its mode this often, and the scheduler keeps it for three times as long. */
#define RENEWAL_NS (2 * SECOND_NS)

/* The first part of each period is not measured: jobs need a few iterations to fall into step. */
#define SETTLING_DIVISOR 5

enum {
    OFF,
    ON
};

static bool ask_for(struct ab_test *test, enum mode mode, struct error *error)
{
    const struct request request = {.command = REQUEST_AB_TEST,
                                    .mode = mode,
                                    .continues = test->has_begun,
                                    .duration_ns = 3 * RENEWAL_NS};
    const char *remark;

    if (!control_tell(test->control, &request, &remark, error))
        return false;
    test->has_begun = true;
    return true;
}

static bool hold(struct ab_test *test, enum mode mode, int64_t span_ns, struct error *error)
{
    const int64_t end_ns = clock_now_ns() + span_ns;
    struct pollfd stop = {test->stop_fd, POLLIN, 0};

    for (int64_t now_ns; !test->is_stopped && (now_ns = clock_now_ns()) < end_ns;) {
        if (!ask_for(test, mode, error))
            return false;
        test->is_stopped =
            poll(&stop, 1, clock_timeout_ms(clock_earlier(end_ns, now_ns + RENEWAL_NS), now_ns)) >
            0;
    }
    return true;
}

/* Sets each job's speed on this side of the pair to that since the last reading. */
static bool take_reading(struct ab_test *test, int side, struct error *error)
{
    struct status status;
    struct ab_test_job *job;

    if (!control_status(test->control, &status, error))
        return false;

    const int64_t now_ns = clock_now_ns();

    test->has_several_tenants |= status.tenant_count > 1;
    MAP_FOR_EACH(job, &test->jobs)
        job->bytes_per_s[side] = 0;
    for (const struct status_job *each = status.jobs; each < status.jobs + status.job_count;
         each++) {
        if (each->ended)
            continue;

        const struct job_key key = job_key_of(each->name, each->tenant);

        job = map_get_or_add(&test->jobs, &key, sizeof key, sizeof *job);
        if (!job)
            return error_no_memory(error);
        job->key = key;
        job->gpus = each->gpus;
        if (job->mark == test->mark && job->mark > 0 && each->collective_bytes > job->marked_bytes)
            job->bytes_per_s[side] = (double)(each->collective_bytes - job->marked_bytes) /
                                     clock_seconds(now_ns - test->marked_ns);
        job->marked_bytes = each->collective_bytes;
        job->mark = test->mark + 1;
    }
    test->mark++;
    test->marked_ns = now_ns;
    return true;
}

static bool run_period(struct ab_test *test, int side, int64_t mean_ns, struct error *error)
{
    const enum mode mode = side == ON ? MODE_ACTIVE : MODE_OBSERVE;
    const int64_t span_ns = (int64_t)((double)mean_ns * (0.5 + random_uniform(&test->random)));
    const int64_t settling_ns = span_ns / SETTLING_DIVISOR;

    return hold(test, mode, settling_ns, error) && take_reading(test, side, error) &&
           hold(test, mode, span_ns - settling_ns, error) && take_reading(test, side, error);
}

static void count_pair(struct ab_test *test)
{
    struct ab_test_job *job;
    double gpus = 0;
    double cost = 0;

    MAP_FOR_EACH(job, &test->jobs) {
        if (job->bytes_per_s[ON] == 0 || job->bytes_per_s[OFF] == 0)
            continue;
        estimate_add(&job->log_gain, log(job->bytes_per_s[ON] / job->bytes_per_s[OFF]));
        gpus += job->gpus;
        cost += job->gpus * job->bytes_per_s[OFF] / job->bytes_per_s[ON];
    }
    if (gpus > 0)
        estimate_add(&test->log_cost, log(cost / gpus));
}

bool ab_test_run_pair(struct ab_test *test, int64_t period_ns, struct error *error)
{
    const int first = random_uniform(&test->random) < 0.5 ? ON : OFF;

    if (!run_period(test, first, period_ns, error) ||
        !run_period(test, ON + OFF - first, period_ns, error))
        return false;
    if (!test->is_stopped)
        count_pair(test);
    return true;
}

static double point_of(const struct estimate *estimate, double half_widths)
{
    return estimate_mean(estimate) + (half_widths == 0 ? 0 : half_widths * estimate_ci95(estimate));
}

double ab_test_gain(const struct ab_test_job *job, double half_widths)
{
    return expm1(point_of(&job->log_gain, half_widths));
}

double ab_test_saving(const struct ab_test *test, double half_widths)
{
    return -expm1(point_of(&test->log_cost, -half_widths));
}

const struct ab_test_job *ab_test_worst_job(const struct ab_test *test)
{
    const struct ab_test_job *worst = NULL;
    const struct ab_test_job *job;

    MAP_FOR_EACH(job, &test->jobs) {
        if (job->log_gain.count > 1 && (!worst || job->log_gain.mean < worst->log_gain.mean))
            worst = job;
    }
    return worst;
}

void ab_test_restore_mode(struct ab_test *test)
{
    struct error ignored;

    ask_for(test, MODE_UNSET, &ignored);
}
