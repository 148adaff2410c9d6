/*
 * The real scheduler, and a real agent on each host that has ranks, inside a sandbox. They talk
 * over Unix sockets, which reach across network namespaces, so control traffic uses no link.
 */
#pragma once

#include "common/rpc/control.h"
#include "testbed/child.h"
#include "testbed/network.h"
#include "testbed/options.h"
#include "testbed/process_group.h"

struct daemons_plan {
    const struct testbed_options *options;
    const char *policy;
    bool steers;
    const char *endpoint; /* of a scheduler outside the sandbox; else NULL */
};

/* A scheduler's command line, which ends with NULL. It borrows its words. */
struct scheduler_words {
    const char *words[24];
};

/* `scrape_path` may be NULL. */
struct scheduler_words daemons_scheduler_words(const struct daemons_plan *plan,
                                               const char *endpoint, const char *scrape_path);

/* Whether the scheduler is to read the switches' counters. */
bool daemons_scrape(const struct daemons_plan *plan, const struct layout *layout);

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

/* Only waits for that, where the scheduler is outside. */
bool daemons_await_agents(struct daemons *daemons, const struct daemons_plan *plan,
                          struct error *error);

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
