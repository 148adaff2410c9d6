/*
 * The main thread of a rank: it runs the job's steps, iteration after iteration, and adds its
 * times to the shared state. Compute is a sleep, and collectives are left to NCCL or to its
 * stand-in.
 */
#pragma once

#include "testbed/training/training.h"

/* What a rank launches for a step: what the step says, unless a rehearsal has it make a mistake. */
struct collective_call {
    enum collective_kind kind;
    uint64_t bytes;
};

/* Runs a rank's collectives: NCCL, or its stand-in. `step` is an index into the job's steps. */
struct collectives {
    void *state;
    bool (*takes_part)(const void *state, size_t step);
    bool (*enqueue)(void *state, size_t step, struct collective_call call, struct error *error);
    /* Called once for each enqueue. It checks the result, and gives the collective's end time. */
    bool (*wait)(void *state, size_t step, int64_t *done_ns, struct error *error);
    /*
     * For ranks that share no memory, else NULL: waits for all, and leaves `*answer` true on each
     * if it was on any.
     */
    bool (*vote)(void *state, bool *answer, struct error *error);
};

/*
 * Call once the rank is connected. Returns when its supervisor has released it. In a rehearsal, a
 * rank that fails waits to be killed, as a framework waits for its timeout.
 */
bool rank_train(const struct training *training, uint32_t number,
                const struct collectives *collectives, struct error *error);

/*
 * Any thread that wakes often while a collective runs may call this with the time for which it had
 * asked. A paced job cannot make up for waking much later, so that counts as lost.
 */
void rank_note_wakeup(const struct training *training, int64_t due_ns);
