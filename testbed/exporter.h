/*
 * Serves the byte counters of the testbed's switches as node_exporter would, for the scheduler to
 * scrape over loopback. It does not reveal a link's shaped rate. For use inside a sandbox.
 */
#pragma once

#include "testbed/network.h"
#include "testbed/process_group.h"

/*
 * Adds a process to the group that listens in the calling thread's network namespace, and writes a
 * file for `tactus scheduler --scrape`. The network must have a switch.
 */
bool exporter_start(struct process_group *group, const struct network *network,
                    const char *plan_path, struct error *error);
