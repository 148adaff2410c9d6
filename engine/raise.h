/*
 * Raises the capacity of a link that is seen to carry more than the fabric says. Shares and work
 * are measured against capacities, so all that crosses the link is scaled to match.
 */
#pragma once

#include "engine/state.h"

/*
 * Takes a load that one source has seen on the link, as a share of its capacity. Several in a row
 * that are too high raise it. Returns whether this one is too high.
 */
bool raise_note_load(struct engine *engine, uint32_t number, struct excess *excess, double load);

/* The same for all the links of a collective that has ended, after this mean speed. */
void raise_note_speed(struct engine *engine, struct engine_pattern *pattern, double speed);

/* Evidence may have been a tenant's lie, so raises lapse now and then, and must be earned again. */
void raise_expire(struct engine *engine);
