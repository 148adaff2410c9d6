/*
 * For the simulator only. Some published policies need to be told each job's iteration in advance,
 * or to delay its start. The daemon can do neither, and refuses a policy with `needs_oracle`.
 */
#pragma once

#include "engine/engine.h"

struct profile;

/* Call before the job has a pattern. The profile must outlive the job. */
void engine_set_oracle(struct engine_job *job, const struct profile *profile);

/* The policy must have a `path_rank`. */
double engine_path_rank(const struct engine *engine, const struct engine_job *job);

/* How long the job must wait before the iteration that is due now. */
int64_t engine_shift_ns(struct engine *engine, struct engine_job *job, int64_t now_ns);
