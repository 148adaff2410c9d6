/*
 * Ranks report progress only every few tens of milliseconds. In between, the engine estimates how
 * far each collective has got from the speed that its order and its contenders leave it.
 */
#pragma once

#include "engine/state.h"

/* These bring the estimates, and the policy, up to the engine's time. */
void progress_advance_group(struct engine *engine, struct group *group);
void progress_advance(struct engine *engine, struct engine_communicator *communicator);

void progress_ready(struct engine *engine, struct engine_pattern *pattern, double total_s);

/* These correct the estimate, and return whether the correction is worth a decision. */
bool progress_report(struct engine *engine, struct engine_communicator *communicator,
                     double fraction);
bool progress_report_transfer(struct engine *engine, struct engine_communicator *communicator,
                              double done_s);

void progress_done(struct engine *engine, struct engine_communicator *communicator);

/* Ends the running collective, if there is one, and learns nothing from it. */
void progress_abandon(struct engine *engine, struct engine_communicator *communicator);

/* Before a decision: moves collectives on to ENDING or OVERDUE. */
void progress_update_phases(struct engine *engine, struct group *group);

/* After a decision: works out the speeds that follow from it. */
void progress_update_speeds(struct group *group);

int64_t progress_next_phase_ns(const struct engine *engine, const struct group *group);

/* The pattern's solo speed has changed, so that its work takes this many times as long. */
void progress_rescale(struct engine_pattern *pattern, double factor);

/* The communicator is not paced from now on. */
void progress_run_free(struct engine_communicator *communicator);
