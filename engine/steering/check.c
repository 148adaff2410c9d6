#include "engine/steering/check.h"

#include <math.h>

/* The first wait for a spell is the longer of these. Each later one is so many times as long. */
#define WAIT_S 300.0
#define WAIT_ITERATIONS 128
#define WAIT_GROWTH 4
#define MAX_WAIT_FACTOR 64

/* With signs of harm, it is this part of that. */
#define SUSPECT_WAIT 0.04

#define SPELL_SAMPLES 4

/* A sample lasts a part of this at least (comparison.h). Contenders' iterations are not known. */
#define SLOWEST_ITERATION_S 1.0

/* A connection moves only when it sends. One that has not done so in this long is idle. */
#define IDLE_ITERATIONS 2

/* A cycle that began so soon after a change is not timed either. */
#define MARGIN_S 0.001

/* Harm is a loss that is above this by so many standard errors. */
#define BOUND 1.02
#define ERRORS 1.0

/* What a job's time may drift by between spells. */
#define DRIFT 0.02

static bool is_harmed(const struct steering_job *job)
{
    const struct loss loss = comparison_overall(&job->comparison);

    return (loss.mean - log(BOUND)) * sqrt(loss.weight) > ERRORS;
}

static void begin_phase(struct steering_job *job, enum check_phase phase, int64_t now_ns)
{
    job->phase = phase;
    job->phase_began_ns = now_ns;
}

/* Its first moves end a period on its first ports, and so does the end of a spell. */
void check_note_moving(struct steering_job *job, struct steered_connection *connection,
                       int64_t now_ns)
{
    if (connection->moving_since_ns == 0)
        connection->moving_since_ns = now_ns;
    if (clock_seconds(now_ns - connection->moving_since_ns) >
        IDLE_ITERATIONS * fmax(job->iteration_s, SLOWEST_ITERATION_S))
        return;
    job->unsettled_ns = now_ns;
    if (job->comparison.is_paced == check_allows_moves(job))
        return;
    comparison_age(&job->comparison, DRIFT);
    comparison_begin_period(&job->comparison, check_allows_moves(job));
    job->phase_began_ns = now_ns;
}

static void review(struct steering_job *job, int64_t now_ns)
{
    const double elapsed_s = clock_seconds(now_ns - job->phase_began_ns);
    const double wait_s = job->wait_factor * fmax(WAIT_S, WAIT_ITERATIONS * job->iteration_s);
    const struct comparison *comparison = &job->comparison;

    if (job->phase == CHECK_STEERED) {
        const bool is_suspect = job->is_suspect || is_harmed(job);

        if (comparison->is_paced && comparison->current.count >= SPELL_SAMPLES &&
            elapsed_s >= (is_suspect ? SUSPECT_WAIT : 1) * wait_s)
            begin_phase(job, CHECK_SPELL, now_ns);
    } else if (job->phase == CHECK_BACKED_OFF) {
        if (elapsed_s >= wait_s)
            begin_phase(job, CHECK_STEERED, now_ns);
    } else if (elapsed_s > WAIT_S ||
               (!comparison->is_paced && comparison->current.count >= SPELL_SAMPLES)) {
        begin_phase(job, is_harmed(job) ? CHECK_BACKED_OFF : CHECK_STEERED, now_ns);
        job->wait_factor = fmin(WAIT_GROWTH * job->wait_factor, MAX_WAIT_FACTOR);
        job->is_suspect = false;
    }
}

void steering_note_cycle(struct steering_job *job, const struct steering_cycle *cycle,
                         int64_t now_ns)
{
    struct comparison *comparison = &job->comparison;

    if (!cycle) {
        comparison_forget_times(comparison);
        return;
    }
    job->iteration_s = cycle->iteration_s;
    comparison->slowest_s = SLOWEST_ITERATION_S;
    if (clock_seconds(now_ns - job->unsettled_ns) < cycle->cycle_s + MARGIN_S)
        comparison->is_sampling = false;
    comparison_add_cycle(comparison, cycle->bytes, cycle->cycle_s, cycle->length);
    review(job, now_ns);
}
