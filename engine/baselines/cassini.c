/*
 * CASSINI (Rajasekaran, Ghobadi and Akella, NSDI 2024): delays the start of each job's iterations
 * so that their bursts interleave, and leaves the network to share links as it does.
 *
 * Taken literally it loses to doing nothing once compute jitters. So periods are padded where
 * bursts would not fit otherwise, a job that is late delays the others' slots by that much rather
 * than wait a whole turn for its own, and a job is not shifted at all where that would not pay.
 */
#include "common/base/array.h"
#include "engine/baselines/circle.h"
#include "engine/policy/policy.h"

/* Jobs that cannot interleave within their periods may do so within longer ones. */
static const double stretches[] = {1,    1.015, 1.03, 1.05, 1.075, 1.1, 1.13,
                                   1.16, 1.2,   1.25, 1.3,  1.4,   1.5};

/* A circle is tried for up to so many of each job's periods. */
#define MAX_LAPS 3

/*
 * Planning grows with about the fourth power of the jobs, so a larger group is planned in slices.
 */
#define SLICE_JOBS 24

/* More laps than this are too fine for the circle's steps. */
#define FINEST_LAPS (CIRCLE_STEPS / 8.0)

/* A job that is late by less than this part of its period takes its first slot; else the next. */
#define FIRST_SLOT_GRACE 0.25

/* A job may be late by so many standard deviations of its compute before the others wait for it. */
#define TOLERATED_DEVIATIONS 1

struct timetable {
    bool is_planned;
    bool has_begun;
    bool has_taken_slot; /* since it was planned */
    double began_s;      /* its latest iteration */
    int circle;          /* from 1 within its slice; 0 where it is not shifted */
    double period_s;
    double slot_s; /* when its next iteration should begin; at first, give or take whole periods */
};

static bool can_ride(const struct policy_job *job)
{
    const struct profile *profile = job->oracle;
    const struct timetable *timetable = job->state;

    return timetable->circle == 0 && profile->period_s > 0 && profile->burst_count > 0;
}

/* Puts each job that has no timetable yet on the circle, where it now is, if its period fits. */
static void mount(const struct policy_group *group, double perimeter_s, struct rider *riders)
{
    for (size_t i = 0; i < group->job_count; i++) {
        const struct policy_job *job = group->jobs[i];
        const struct timetable *timetable = job->state;

        riders[i] = (struct rider){.profile = job->oracle, .weight = job->weight};
        if (!can_ride(job))
            continue;

        const double fit = perimeter_s / riders[i].profile->period_s;
        const double laps = floor(fit * (1 + 1e-9));
        const double turns = (timetable->began_s - clock_seconds(group->now_ns)) / perimeter_s;

        if (laps >= 1 && laps <= FINEST_LAPS) {
            riders[i].laps = (int)laps;
            riders[i].position = (int)lround((turns - floor(turns)) * CIRCLE_STEPS) % CIRCLE_STEPS;
        }
    }
}

/*
 * Returns the perimeter of the circle that gains most, with its riders in `best`; 0 if none gains.
 */
static double find_best_circle(const struct policy_group *group, struct rider *candidate,
                               struct rider *best)
{
    double best_perimeter_s = 0;
    double best_gain = 0;

    for (size_t i = 0; i < group->job_count; i++) {
        const struct profile *profile = group->jobs[i]->oracle;

        if (!can_ride(group->jobs[i]))
            continue;
        for (size_t k = 0; k < MAX_LAPS * COUNT_OF(stretches); k++) {
            const size_t laps = k / COUNT_OF(stretches) + 1;
            const double perimeter_s =
                (double)laps * stretches[k % COUNT_OF(stretches)] * profile->period_s;

            mount(group, perimeter_s, candidate);
            if (circle_arrange(candidate, group->job_count, perimeter_s, best, &best_gain))
                best_perimeter_s = perimeter_s;
        }
    }
    return best_perimeter_s;
}

/* Jobs whose periods have no common circle pass through every phase, however they are shifted. */
static void plan(const struct policy_group *group)
{
    struct rider candidate[SLICE_JOBS];
    struct rider riders[SLICE_JOBS] = {0};

    for (size_t i = 0; i < group->job_count; i++) {
        struct timetable *timetable = group->jobs[i]->state;

        timetable->is_planned = true;
        timetable->circle = 0;
        timetable->has_taken_slot = false;
    }
    for (int circle = 1;; circle++) {
        const double perimeter_s = find_best_circle(group, candidate, riders);

        if (perimeter_s == 0)
            break;
        for (size_t i = 0; i < group->job_count; i++) {
            struct timetable *timetable = group->jobs[i]->state;

            if (riders[i].laps == 0)
                continue;
            timetable->circle = circle;
            timetable->period_s = perimeter_s / riders[i].laps;
            timetable->slot_s =
                clock_seconds(group->now_ns) + perimeter_s * riders[i].position / CIRCLE_STEPS;
        }
    }
}

static bool regroup(void *state, const struct policy_group *group)
{
    (void)state;
    for (size_t i = 0; i < group->job_count; i++) {
        const struct profile *profile = group->jobs[i]->oracle;
        struct timetable *timetable = group->jobs[i]->state;

        timetable->is_planned = false;
        /* A job is first seen at its first burst. */
        if (!timetable->has_begun && profile->burst_count > 0)
            timetable->began_s = clock_seconds(group->now_ns) - profile->bursts[0].begin_s;
        timetable->has_begun = true;
    }
    return true;
}

/* Delays the slots of all jobs on the same circle. */
static void slip(const struct policy_group *group, int circle, double seconds)
{
    for (size_t i = 0; i < group->job_count; i++) {
        struct timetable *timetable = group->jobs[i]->state;

        if (timetable->circle == circle)
            timetable->slot_s += seconds;
    }
}

/* Returns when the job may begin. */
static double take_slot(const struct policy_group *group, struct policy_job *job)
{
    const struct profile *profile = job->oracle;
    struct timetable *timetable = job->state;
    const double now_s = clock_seconds(group->now_ns);
    const double late_s = now_s - timetable->slot_s;
    const double tolerated_s = TOLERATED_DEVIATIONS * profile->jitter_s;

    if (!timetable->has_taken_slot)
        timetable->slot_s +=
            timetable->period_s * ceil(late_s / timetable->period_s - FIRST_SLOT_GRACE);
    else if (late_s > tolerated_s)
        slip(group, timetable->circle, late_s - tolerated_s);

    const double begin_s = fmax(now_s, timetable->slot_s);

    timetable->has_taken_slot = true;
    timetable->slot_s += timetable->period_s;
    return begin_s;
}

static struct policy_group slice_of(const struct policy_group *group, const struct policy_job *job)
{
    struct policy_group slice = *group;

    while (slice.job_count > SLICE_JOBS && slice.jobs[SLICE_JOBS]->serial <= job->serial) {
        slice.jobs += SLICE_JOBS;
        slice.job_count -= SLICE_JOBS;
    }
    if (slice.job_count > SLICE_JOBS)
        slice.job_count = SLICE_JOBS;
    return slice;
}

static int64_t shift_ns(void *state, const struct policy_group *group, struct policy_job *job)
{
    struct timetable *timetable = job->state;
    const struct policy_group slice = slice_of(group, job);
    const double now_s = clock_seconds(group->now_ns);

    (void)state;
    timetable->began_s = now_s;
    if (!timetable->is_planned)
        plan(&slice);
    if (timetable->circle > 0)
        timetable->began_s = take_slot(&slice, job);
    return llround((timetable->began_s - now_s) * (double)SECOND_NS);
}

const struct policy policy_cassini = {
    .name = "cassini",
    .summary = "shifts iterations so that their bursts interleave",
    .needs_oracle = true,
    .is_in_network = true,
    .job_state_bytes = sizeof(struct timetable),
    .regroup = regroup,
    .shift_ns = shift_ns,
};
