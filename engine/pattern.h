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

/* Gives a new pattern the speed that one has shown, whose links it crosses and which it replaces.
 */
void engine_inherit_pattern(const struct engine *engine, struct engine_pattern *pattern,
                            const struct engine_pattern *replaced);

/* Ends the running collective if it uses this pattern. */
void engine_remove_pattern(struct engine *engine, struct engine_pattern *pattern, int64_t now_ns);

/* What a speed of 1 means, in bytes of the collective's size. Infinite within one host. */
double engine_solo_bytes_per_s(const struct engine_pattern *pattern);

/* Those that it may cross. */
size_t engine_link_count(const struct engine_pattern *pattern);
