/* The connections that one kind of collective uses, and how much of the time it runs. */
#pragma once

#include "engine/steering/state.h"

/* Takes in what it has sent since its last review. */
void pattern_measure_duty(struct steering *steering, struct steering_pattern *pattern,
                          int64_t now_ns);

/* Brings its connections' loads up to date with its solo speed and its duty. */
void pattern_post_loads(struct steering *steering, struct steering_pattern *pattern);

/* If its paths have changed, has it given by steering_next_rerouted(), with those that share them.
 */
void pattern_announce_paths(struct steering *steering, struct steering_pattern *pattern);
