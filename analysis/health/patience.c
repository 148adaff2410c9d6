#include "analysis/health/patience.h"

#include "analysis/health/finding.h"

/*
 * Ranks load data and compile kernels at their own speeds, until most have been through a few
 * intervals. A job with a rank that was long quiet meanwhile may soon compile again.
 */
#define MIN_START_UP_INTERVALS 3
#define MAX_START_UP_INTERVALS 32
#define START_UP_PATIENCE_NS (120 * SECOND_NS)

/* Rank 0, perhaps with a few others, often saves or evaluates while the rest wait in a barrier. */
#define RANK_0_PATIENCE_NS (120 * SECOND_NS)

/* What has taken some time before may take so many times as long. */
#define SLACK 2

#define WAIT_MEMORY_NS (600 * SECOND_NS)

/* A stall that was reported and ended by itself within this time was only a wait. */
#define MAX_LEARNED_STALL_NS (15 * SECOND_NS)

/* The second longest of the latest waits: what has happened once need not happen again. */
static int64_t usual_wait_ns(const struct job_health *job)
{
    int64_t longest_ns = 0;
    int64_t second_ns = 0;

    for (size_t i = 0; i < WAITS_KEPT; i++) {
        const int64_t length_ns = job->waits.waits[i].length_ns;

        if (job->now_ns - job->waits.waits[i].ended_ns > WAIT_MEMORY_NS)
            continue;
        second_ns = clock_later(second_ns, clock_earlier(longest_ns, length_ns));
        longest_ns = clock_later(longest_ns, length_ns);
    }
    return second_ns;
}

int64_t patience_usual_ns(const struct job_health *job, const struct group *group)
{
    int64_t pause_ns = 0;

    /* Ranks come out of a pause one by one. */
    FOR_EACH_WORKER(worker, group)
        pause_ns = clock_later(pause_ns, worker->pause_ns);
    return MIN_PATIENCE_NS + SLACK * clock_later(pause_ns, usual_wait_ns(job));
}

static int64_t personal_ns(const struct finding *finding)
{
    const bool awaits_rank_0 =
        finding->cause == HEALTH_NOT_LAUNCHED && finding->workers[0]->rank == 0;
    int64_t min_ns = finding->worker_count > 0 ? NEVER_NS : 0;

    for (uint32_t i = 0; i < finding_named(finding->worker_count); i++)
        min_ns = clock_earlier(min_ns, SLACK * finding->workers[i]->longest_delay_ns);
    return clock_later(min_ns, awaits_rank_0 ? RANK_0_PATIENCE_NS : 0);
}

bool patience_is_personal(const struct finding *finding)
{
    return personal_ns(finding) > 0;
}

void patience_note_pause(struct job_health *job, const struct health_worker *worker, int64_t now_ns)
{
    const bool is_start_up =
        worker->interval_count < MIN_START_UP_INTERVALS || now_ns < job->compiling_until_ns;

    if (is_start_up && worker->quiet_ns >= MIN_PATIENCE_NS)
        job->compiling_until_ns =
            clock_later(job->compiling_until_ns,
                        now_ns + clock_earlier(SLACK * worker->quiet_ns, START_UP_PATIENCE_NS));
}

bool patience_is_start_up(const struct job_health *job, const struct group *group)
{
    const uint32_t intervals =
        group->moved_ns < job->compiling_until_ns ? MAX_START_UP_INTERVALS : MIN_START_UP_INTERVALS;
    uint32_t started_count = 0;

    FOR_EACH_WORKER(worker, group)
        started_count += worker->interval_count >= intervals;
    return started_count <= group->worker_count / 2;
}

int64_t patience_for_culprits_ns(const struct job_health *job, const struct finding *finding)
{
    return clock_later(job->is_start_up_wait ? START_UP_PATIENCE_NS : 0, personal_ns(finding));
}

void patience_learn(struct job_health *job)
{
    const int64_t length_ns = job->now_ns - job->stall.since_ns;
    struct health_worker *worker;

    if (job->is_usual_wait && !job->is_start_up_wait &&
        (job->stalled_ns == 0 || length_ns < MAX_LEARNED_STALL_NS)) {
        const size_t place = job->waits.count++ % WAITS_KEPT;

        job->waits.waits[place].length_ns = length_ns;
        job->waits.waits[place].ended_ns = job->now_ns;
    }
    MAP_FOR_EACH(worker, &job->workers) {
        if (worker->is_accused && patience_may_be_busy(job->stall.cause))
            worker->longest_delay_ns = length_ns;
        worker->is_accused = false;
    }
}
