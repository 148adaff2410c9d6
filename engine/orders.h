/* Turns the speeds in communicators' views into orders, for only those that have changed. */
#pragma once

#include "engine/state.h"

/* Call when the view's speeds may have changed. */
void orders_note_speeds(struct engine *engine, struct engine_communicator *communicator);

/* Call before the communicator is freed. */
void orders_forget(struct engine *engine, const struct engine_communicator *communicator);

/* Fills `engine->orders` with those that have changed since the last call, and counts them. */
size_t orders_collect(struct engine *engine);
