/*
 * One run of a scenario's job, as its supervisor sees it. Each rank is a process (see rank.h), and
 * the supervisor steers and measures them through state in shared memory (shared_state.h).
 */
#pragma once

#include "sim/results/results.h"
#include "sim/scenario/scenario.h"
#include "testbed/shared.h"
#include "testbed/training/shared_state.h"

/* Set the members above `shared`, and zero the rest. It borrows the scenario. */
struct training {
    const struct scenario *scenario;
    size_t index; /* of the job */
    uint64_t seed;

    struct shared_file shared;
    struct shared_file log; /* a struct span_log, or closed */
};

static inline const struct scenario_job *training_script(const struct training *training)
{
    return &training->scenario->jobs[training->index];
}

static inline struct shared_state *shared_state_of(const struct training *training)
{
    return (struct shared_state *)training->shared.memory;
}

/*
 * Makes the shared state for so many ranks: all of the job's, or 1 for a rank that has no
 * supervisor but itself. `log` may be NULL. False when memory runs out.
 */
bool training_create(struct training *training, uint32_t rank_count, const struct shared_file *log);

/* Lets the programs that this process starts inherit the shared state. Returns its descriptor. */
int training_share_with_children(const struct training *training);

/* In such a program. */
bool training_attach(struct training *training, int shared_fd, struct error *error);

void training_clear(struct training *training);

/* How often a rank polls a storage stream that it waits for, and the reverse. */
#define TRAINING_STREAM_NAP_NS (500 * MICROSECOND_NS)

/* `host` is an index into the job's hosts. */
struct training_stream *training_stream(const struct training *training, uint32_t access,
                                        size_t host);

struct rank_faults *training_faults(const struct training *training, uint32_t rank);

/* Every rank idles for so long, before one iteration that is soon to come. 0 ends a pause. */
void training_pause(struct training *training, int64_t pause_ns);

/* In a rehearsal, a failure ends nothing. The first is kept; before it, there is NULL. */
void training_note_failure(const struct training *training, const struct error *failure);
const struct error *training_failure(const struct training *training);

/* Whether the step is a collective whose kind and size all its ranks must agree on. */
bool training_can_mistake(const struct scenario_job *script, const struct step *step);

/* The supervisor calls these in this order. None of them waits. */

bool training_is_connected(const struct training *training);

/* The scenario's times count from `epoch_ns`. */
void training_start(struct training *training, int64_t epoch_ns);

/* The iteration that has begun is the last. */
void training_stop(struct training *training);

/* When a rank last ended a step, or will next wake from its compute. */
int64_t training_active_until_ns(const struct training *training);

bool training_is_finished(const struct training *training);

/* Lets finished ranks close their connections and return. */
void training_release(struct training *training);

struct training_measures {
    /*
     * Means over the ranks, of the iterations that ended by the job's stop. No solo or held time.
     */
    struct job_result result;
    uint64_t begun_iterations;
    double late_s; /* the time in an iteration spent waiting for a processor */
};

/* May be called at any time; it is exact once the job has finished. */
struct training_measures training_measure(const struct training *training);
