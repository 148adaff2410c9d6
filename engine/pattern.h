/* The part of engine.h that puts a pattern on the links that its connections cross. */
#pragma once

#include "common/base/error.h"
#include "model/traffic/connection.h"

struct engine;
struct engine_communicator;
struct engine_pattern;

/*
 * Add a pattern when its first collective is ready, not before: that is when the daemon learns of
 * it. Fails where a connection has no route or crosses a link of unknown capacity.
 */
struct engine_pattern *engine_add_pattern(struct engine *engine,
                                          struct engine_communicator *communicator,
                                          const struct connection *connections, size_t count,
                                          struct error *error);

/*
 * Gives a pattern that has just been added what is known of the one that it is to replace. A
 * connection keeps its path whatever it carries. The nth connection between two NICs is taken to be
 * the same in both.
 */
void engine_inherit_pattern(struct engine *engine, struct engine_pattern *pattern,
                            struct engine_pattern *replaced);

/* Ends the running collective if it uses this pattern. */
void engine_remove_pattern(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns);

/* What a speed of 1 means, in bytes of the collective's size. Infinite within one host. */
double engine_solo_bytes_per_s(const struct engine_pattern *pattern);
