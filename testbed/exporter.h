/*
 * Serves the byte counters of the testbed's switches as node_exporter would, for the scheduler to
 * scrape over loopback. It does not reveal a link's shaped rate.
 */
#pragma once

#include "testbed/network.h"
#include "testbed/process_group.h"

/*
 * Listens in the calling thread's network namespace, and writes a file for `tactus scheduler
 * --scrape`. The layout must have a switch.
 */
bool exporter_listen(const struct layout *layout, const char *plan_path, int *listener,
                     struct error *error);

/* Inside a sandbox: adds a process to the group, which takes over the listener. */
bool exporter_start(struct process_group *group, const struct network *network, int listener,
                    struct error *error);
