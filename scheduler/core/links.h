/* Puts what NICs and switches have measured down to the fabric's links, and tells the engine. */
#pragma once

#include "scheduler/core/cluster.h"

void links_take_report(struct cluster *cluster, struct session *session,
                       const struct report *report);

/* Drops every figure and fault. */
void links_clear(struct cluster *cluster);

/* False, with the reason, if the session's NICs cannot be told apart as the host's links. */
bool links_match_nics(const struct cluster *cluster, const struct session *session,
                      struct error *error);
