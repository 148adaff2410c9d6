/* The daemons of a simulated cluster: its schedulers, and an agent on each host that is used. */
#pragma once

#include "sim/control/site_agent.h"
#include "sim/control/site_scheduler.h"
#include "sim/fluid/control.h"

struct site {
    struct lan lan;
    struct fabric fabric; /* shares the scenario's memory, which a scheduler then only reads */
    struct tenant_weight *weights;
    const struct client_sync *sync;
    struct ecmp *ecmp; /* or NULL */
    struct site_scheduler schedulers[ENDPOINTS_MAX];
    struct site_agent **agents; /* by node; NULL until a process starts there */
};

/* Fills a zeroed site, which may then not move. Call site_clear() even if this fails. */
bool site_set_up(struct site *site, const struct control_options *options,
                 const struct client_sync *sync, struct error *error);
void site_clear(struct site *site);

/* Starts a process of the scenario's job, or of TRANSFER_OF_NO_JOB, on that host. */
struct site_client *site_start_client(struct site *site, uint32_t node, size_t job,
                                      struct error *error);

/* What the first scheduler has measured of the scenario's job. */
struct gain site_measured_gain(const struct site *site, size_t job);

/* Starts a scheduler that is down, and lets the agents that wait for it know. */
bool site_start_scheduler(struct site *site, size_t index, struct error *error);

/* Stops a station's process, as SIGSTOP does, or lets it go on. */
void site_freeze(struct site *site, struct station *station, bool is_frozen);
