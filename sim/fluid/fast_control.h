/*
 * The fast control calls the engine directly, in place of plugin, agent and scheduler.
 *
 * The engine hears only of what they would report, but exactly and at once, and each order comes
 * into force one control delay later. A baseline that, as published, acts inside the network is
 * spared even that: it pays no delay, hears of the smallest collective, is told the true paths and
 * may stop a collective dead.
 */
#pragma once

#include "sim/fluid/control.h"

extern const struct control_kind fast_control;
