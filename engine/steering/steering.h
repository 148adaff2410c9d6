/*
 * Steering decides which source ports each connection uses, and so which ECMP paths it takes
 * (docs/steering.md). What agents have found goes in, and moves come out. Like the rest of the
 * engine it has no sockets, clocks or threads.
 *
 * Links between switches are known here by the addresses that answer probes, and not by the
 * fabric's names. The fabric gives only each NIC's leaf, and the capacities.
 *
 * Steering owns the handles that it returns. Those that return one give NULL when memory runs out.
 */
#pragma once

#include "common/wire/path.h"
#include "engine/gain.h"
#include "model/topology/fabric.h"
#include "model/traffic/connection.h"

struct steering;
struct steering_job;
struct steering_pattern;
struct steered_connection;

/* The fabric must outlive it, and may not change once a connection has been added. */
struct steering *steering_create(const struct fabric *fabric, uint64_t seed);

/* Remove its jobs and connections first. */
void steering_destroy(struct steering *steering);

struct steering_job *steering_add_job(struct steering *steering);

/* A job that may not be moved goes back to the ports that it connected with. */
void steering_update_job(struct steering_job *job, uint32_t gpus, bool may_move);

/* Removes its patterns too. */
void steering_remove_job(struct steering *steering, struct steering_job *job);

/* One collective of the stream by which a job is timed, as for comparison_add_cycle(). */
struct steering_cycle {
    double bytes;
    double cycle_s;
    uint32_t length;
    double iteration_s;
};

/* NULL says that later cycles cannot be compared with those so far. */
void steering_note_cycle(struct steering_job *job, const struct steering_cycle *cycle,
                         int64_t now_ns);

/* `link` is that of the fabric by which it leaves its host. `owner` comes back with its moves. */
struct steered_connection *steering_add_connection(struct steering *steering, uint32_t link,
                                                   void *owner);
void steering_remove_connection(struct steering *steering, struct steered_connection *connection);

/* Takes all but the report's numbers, NIC and `is_closed`. */
void steering_note_connection(struct steering *steering, struct steered_connection *connection,
                              const struct report_connection *report, int64_t now_ns);
void steering_note_rate(struct steering *steering, struct steered_connection *connection,
                        const struct report_rate *rate, int64_t now_ns);

/* Changes whenever a host on one of this host's leaves finds that routes have changed. */
uint32_t steering_route_changes(const struct steering *steering, uint32_t host);

/* Chooses the first ports of one that is connecting, where its paths are known. */
void steering_place(struct steering *steering, struct steered_connection *connection);

/* The connections that one kind of collective uses. `owner` comes back when their paths change. */
struct steering_pattern *steering_add_pattern(struct steering *steering, struct steering_job *job,
                                              void *owner);
void steering_remove_pattern(struct steering *steering, struct steering_pattern *pattern);

/* `handles` has an entry for each connection, which is NULL for one that cannot be steered. */
void steering_update_pattern(struct steering *steering, struct steering_pattern *pattern,
                             const struct connection *connections,
                             struct steered_connection *const *handles, size_t count,
                             int64_t now_ns);

/* Does what is due, for about half a millisecond at most. Call it at the deadline. */
void steering_work(struct steering *steering, int64_t now_ns);
int64_t steering_deadline_ns(const struct steering *steering);

/* Each gives one owner, or NULL: of a connection with a new move; of a pattern with new paths. */
void *steering_next_moved(struct steering *steering);
void *steering_next_rerouted(struct steering *steering);

/* Fills in all but the order's `connection`. False where no move is waiting to be made. */
bool steering_order(const struct steered_connection *connection, struct connection_order *order,
                    struct probed_path subflows[MAX_SUBFLOWS]);

/*
 * Cuts a connection of a pattern into its subflows, and gives each the path that it has or is about
 * to have, where that is known. Returns how many there are. With no handle, `steering` may be NULL.
 */
size_t steering_split(struct steering *steering, const struct steered_connection *handle,
                      const struct connection *connection, struct connection parts[MAX_SUBFLOWS]);

/*
 * Whether paths from steering_split() may put other traffic on this link than it really carries:
 * nothing says which of a switch's uplinks an address belongs to.
 */
bool steering_may_misname(const struct steering *steering, uint32_t link);

void steering_describe_job(const struct steering_job *job, struct status_steering *status);

/* A subflow, where it is or has been told to go. */
struct subflow_path {
    void *owner;
    uint32_t to_leaf; /* of the fabric */
    uint16_t port;
    uint64_t first_hop; /* 0 where it is unknown */
    bool is_moving;
};

/* Fills in as many as there is room for, and returns how many the job has. */
size_t steering_list_paths(const struct steering *steering, const struct steering_job *job,
                           struct subflow_path *paths, size_t room);

/* A link that probes have found, and that steering avoids. */
struct slow_link {
    uint32_t leaf; /* of the fabric: at its end, or else that of a connection that crosses it */
    uint64_t hop;  /* the switch at its other end */
    double capacity_bps;
    double nominal_bps;
};

/* Gives each in turn, from a cursor of 0. */
bool steering_next_slow_link(const struct steering *steering, size_t *cursor, int64_t now_ns,
                             struct slow_link *link);
