/* Puts a pattern on the links that its connections cross, and takes it off. See engine.h. */
#pragma once

#include "engine/state.h"

struct engine_pattern *pattern_add(struct engine *engine, struct engine_communicator *communicator,
                                   const struct connection *connections, size_t count,
                                   struct error *error);
void pattern_inherit(struct engine *engine, struct engine_pattern *pattern,
                     struct engine_pattern *replaced);
void pattern_remove(struct engine *engine, struct engine_pattern *pattern);
