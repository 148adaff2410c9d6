/*
 * What stands between simulated jobs and the engine, in place of plugin, agent and daemon.
 *
 * The engine hears only what they would tell it, and its orders take the control delay to come into
 * force. A policy that, as published, acts inside the network is spared all that: it pays no delay,
 * hears of the smallest collective, is told the true paths and may stop a collective dead. One
 * thread may use a control.
 */
#pragma once

#include "engine/engine.h"
#include "sim/fluid/network.h"

/* A job's group, or a stream, as the control sees it. Part of its owner, and zeroed at first. */
struct controlled {
    struct transmission transmission;
    struct event report;
    struct control *control;
    struct engine_communicator *communicator; /* NULL until it first reports, and after it leaves */
    struct engine_transfer *announced;        /* a stream's, while it is reported */
    double announced_bytes;
    uint64_t reported_count;
    bool is_reported;      /* the running collective */
    double total_s;        /* of that, at solo speed */
    double order_scale;    /* for that: the engine's idea of solo speed over the true one */
    double standing_speed; /* by the engine's idea */
};

/* A job as the control sees it. Part of its owner, and zeroed at first. */
struct controlled_job {
    struct engine_job *job;
    struct engine_pattern **patterns; /* as the job's `traffic`; NULL until each is first used */
};

struct collective {
    const struct scenario_job *job;
    const struct step *step;
    const struct routed_traffic *routed;
};

/* Borrows all that it is given. Without a policy, every collective runs free. */
struct control *control_create(const struct scenario *scenario, const struct policy *policy,
                               enum engine_aim aim, struct event_queue *events,
                               struct network *network);
void control_destroy(struct control *control);

/* From now on the engine is told the path of every ECMP flow, which no daemon could know. */
void control_reveal_paths(struct control *control);

/* Only for a policy that stands down, as no other heeds counters. */
void control_sample_link(struct control *control, uint32_t link, const struct link_sample *sample);

/* Call once for each group, before the run. */
bool control_add_group(struct control *control, struct controlled *group);

bool control_join(struct control *control, struct controlled_job *controlled,
                  const struct scenario_job *job, const void *oracle);

/* Stop the job's groups first. */
void control_leave(struct control *control, struct controlled_job *controlled);

/* How long the job must wait before the iteration that is due now. */
int64_t control_shift_ns(struct control *control, struct controlled_job *controlled);

/* Starts the group's transfer, under its standing order. */
bool control_start(struct controlled *group, struct controlled_job *controlled,
                   const struct collective *collective, struct error *error);

/*
 * Starts a stream's transfer, free until it has an order. Its size is payload. The engine hears
 * nothing of one that is not coordinated.
 */
bool control_start_transfer(struct controlled *stream, const struct engine_transfer_info *info,
                            const struct routed_traffic *routed, bool is_coordinated,
                            struct error *error);

/* Of what the group or stream is running, from 0 to 1. */
double control_part_done(const struct controlled *group);

/* Stops the group's or stream's transfer, done or not. */
void control_stop(struct controlled *group);

/* Lets the engine answer what has happened, and puts into force the orders that are due. */
bool control_act(struct control *control);

/* When control_act() is next due if nothing happens. */
int64_t control_next_ns(const struct control *control);
