/*
 * An agent's process in the simulator: the real core and uplink, in a loop like that of the daemon,
 * and the training processes that call on it.
 */
#pragma once

#include "agent/uplink.h"
#include "model/topology/fabric.h"
#include "sim/control/lan.h"
#include "sim/fluid/model_prober.h"

/* A process with the plugin in it. Its agent owns it. */
struct site_client {
    struct site_agent *agent;
    struct page *page;
    char tenant[NAME_BYTES];
    struct sender *senders; /* one for each open slot, as sender.h has them */

    bool is_connected; /* as far as the process knows */
    bool is_known;     /* to the agent's present run */
    bool has_rung;
    bool has_ended;
    int64_t check_ns;
    struct process *process; /* NULL until the agent has accepted it */
    struct site_client *next;
};

/* How an agent keeps a client's page and the simulated network in step. */
struct client_sync {
    void (*write_counters)(const struct site_client *client);
    void (*read_gates)(const struct site_client *client);
};

struct site_agent {
    struct station station;
    struct lan *lan;
    const struct fabric *fabric;
    uint32_t node;
    const struct client_sync *sync;
    struct site_client *clients;
    struct host *host; /* NULL while it is down */
    struct uplink *uplink;
    struct model_prober prober; /* it has no `ecmp` where no connection moves */
    struct lan_line lines[UPLINK_LINES];
};

/* It is down until started. It borrows all that it is given. NULL when memory runs out. */
struct site_agent *site_agent_create(struct lan *lan, const struct fabric *fabric, uint32_t node,
                                     const struct client_sync *sync, struct ecmp *ecmp);
void site_agent_destroy(struct site_agent *agent);

bool site_agent_start(struct site_agent *agent, struct error *error);

/* As SIGKILL does: the gates stay as they are. */
void site_agent_kill(struct site_agent *agent);

/* The page names the host's NICs, and receives on none. NULL when memory runs out. */
struct site_client *site_client_start(struct site_agent *agent, const char *name);

/* Its senders must have been closed. */
void site_client_end(struct site_client *client);

/* As client_check_agent() and client_ring() of the plugin. */
bool site_client_check_agent(struct site_client *client);
void site_client_ring(struct site_client *client);

static inline int64_t site_client_now_ns(const struct site_client *client)
{
    return lan_clock_ns(client->agent->lan, &client->agent->station);
}
