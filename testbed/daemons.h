/*
 * The real scheduler, and a real agent on each host that has ranks, inside a sandbox. They talk
 * over Unix sockets, which reach across network namespaces, so control traffic uses no link.
 */
#pragma once

#include "common/rpc/control.h"
#include "testbed/child.h"
#include "testbed/network.h"
#include "testbed/process_group.h"

struct daemons_plan {
    const char *program; /* the `tactus` command */
    const char *fabric_path;
    const char *policy;
    const char *record_path; /* or NULL */
    bool reads_nics;
    bool scrapes_switches;
    bool steers;
};

/* A zeroed one has no daemons, so daemons_check() and daemons_stop() succeed. */
struct daemons {
    struct program scheduler;
    struct process_group exporter; /* it ends with the sandbox */
    struct program agents[LAYOUT_MAX_NODES];
    uint32_t agent_count;
};

/* Returns once ranks can connect to the agents. */
bool daemons_start_agents(struct daemons *daemons, const struct daemons_plan *plan,
                          const struct network *network, struct error *error);

/* Returns once the scheduler has heard from every agent. */
bool daemons_start_scheduler(struct daemons *daemons, const struct daemons_plan *plan,
                             const struct network *network, struct error *error);

/* As SIGKILL does. No other takes its place. */
void daemons_kill_scheduler(struct daemons *daemons);

/* Fails if a daemon has ended. */
bool daemons_check(struct daemons *daemons, struct error *error);

/* Asks each daemon to end and waits for it, so that the recording is complete. */
bool daemons_stop(struct daemons *daemons, struct error *error);

/* Connects to the scheduler. Close the connection before forking, as ZeroMQ has threads. */
struct control *daemons_open_control(struct error *error);

/* Where a node's agent listens, or would. */
struct text daemons_agent_socket(uint32_t node);

/* Moves a process that is to be a rank to its node, and points its plugin at that node's agent. */
bool daemons_place_rank(const struct network *network, uint32_t node, struct error *error);
