/*
 * A simulated job: it goes through its steps, waits for what they wait for, and keeps its own
 * figures. The loop is closed, so a late collective delays all that depends on it.
 */
#pragma once

#include "sim/fluid/world.h"
#include "sim/results/results.h"

struct job;

/* The world owns it. It borrows the oracle, which may be NULL. */
struct job *job_create(struct world *world, size_t index, const void *oracle);

/* Sets its arrival. */
void job_schedule(struct job *job);

/* Leaves the solo times as they are. */
void job_measure(const struct job *job, struct job_result *result);

/* Stops its running transmissions, of which an observer then hears. */
void job_interrupt(struct job *job);
