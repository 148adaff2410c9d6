/* Keeps a forecast (forecast.h) up to date for each job whose orders are not sent. */
#pragma once

#include "engine/state.h"

/* Call after each decision for a group. It begins a forecast if one is due and none is under way.
 */
void forecaster_offer(struct engine *engine, struct group *group);

/* Call often. It does a little of the forecast that is under way. */
void forecaster_work(struct engine *engine);
