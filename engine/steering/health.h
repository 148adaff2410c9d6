/*
 * Judges paths by the rates that subflows reach while they have bytes to send. A subflow is SLOW
 * where it falls well short of its collective's fastest, and no link on its way carried enough
 * known traffic to explain that. So contention, which the balancer deals with, is not taken for a
 * fault.
 *
 * A slow subflow's links are blamed, unless others have lately been fast there. If it is no faster
 * elsewhere, they are cleared, and its probes are no longer believed. A slow subflow whose path is
 * unknown gets a random port, ever more seldom.
 */
#pragma once

#include "engine/steering/state.h"

/* What the job is to make of the link. Only its capacities and `is_barred` are set. */
struct link_terms health_terms(const struct steering_link *link, const struct steering_job *job,
                               int64_t now_ns);

/* Gives its slow subflows on unknown paths random ports, if that is due. */
void health_randomise_ports(struct steering *steering, struct steered_connection *connection,
                            int64_t now_ns);
