/* A scheduler's process in the simulator: the real core, in a loop like that of the daemon. */
#pragma once

#include "scheduler/scheduler.h"
#include "sim/control/lan.h"

struct site_scheduler {
    struct station station;
    struct lan *lan;
    struct scheduler_options options;
    struct scheduler *cluster; /* NULL while it is down */
    int64_t last_round_ns;
};

/* Fills a zeroed one, which is down and may then not move. False when memory runs out. */
bool site_scheduler_init(struct site_scheduler *scheduler, struct lan *lan,
                         const struct scheduler_options *options);

bool site_scheduler_start(struct site_scheduler *scheduler, struct error *error);
void site_scheduler_kill(struct site_scheduler *scheduler);

/* As if it had scraped the port that the link leaves from. */
void site_scheduler_sample_link(struct site_scheduler *scheduler, uint32_t link,
                                const struct link_sample *sample);
