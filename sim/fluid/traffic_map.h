/*
 * Where a scenario's traffic really goes on one seed: the truth that the network works from, and
 * that a policy may only know in part. Only steering changes a map once it is made (ecmp.h).
 */
#pragma once

#include "common/base/arena.h"
#include "model/traffic/link_loads.h"
#include "model/traffic/maxmin.h"
#include "sim/scenario/scenario.h"

/* Of one kind of collective on one group, or of one flow. Bytes are those on the wire. */
struct routed_traffic {
    struct link_load *loads; /* each link once; none where the traffic stays within hosts */
    size_t load_count;
    size_t load_capacity;
    size_t contended_count;        /* the first so many loads are on links that can overload */
    double solo_bytes_per_s;       /* of the collective's size */
    double connection_bytes_per_s; /* its largest connection, at solo speed */
    uint64_t hash_seed;            /* the switches' */
    uint64_t port_seed;            /* from which its connections' source ports are drawn */
};

/* The nth connection between two NICs has one port, whichever collective of its group uses it. */
uint16_t routed_first_port(const struct routed_traffic *routed, const struct connection *connection,
                           size_t nth);

/* The path that the switches give a connection's five-tuple. */
uint64_t traffic_map_hash(uint64_t seed, const struct connection *connection, uint16_t port);

/* A zeroed one is empty. The owner frees `items`. */
struct connection_list {
    struct connection *items;
    size_t count;
    size_t capacity;
};

/*
 * Replaces the list with the connections that carry these flows, in order of their ends. Each pair
 * of NICs gets fabric_connections() of them, or more where the flows list it more often. They have
 * the paths that `routed` was made with, or unknown paths where that is NULL.
 */
bool connections_of_flows(struct connection_list *list, const struct fabric *fabric,
                          const struct connection *flows, size_t flow_count,
                          const struct routed_traffic *routed, struct error *error);

struct traffic_map {
    bool is_steered; /* the owner sets it, if connections may move; any link may then overload */
    uint64_t seed;
    struct routed_traffic **of_job; /* by job, then as the job's `traffic`; then its accesses */
    struct routed_traffic *of_transfer;
    struct routed_traffic *of_disturbance; /* empty for a change of capacity */
    struct routed_traffic *all;
    size_t count;
    struct arena arena;
};

/* Given a job's routed traffic, that of one of its accesses, by host. */
static inline const struct routed_traffic *
traffic_map_of_access(const struct routed_traffic *of_job, const struct scenario_job *job,
                      size_t access)
{
    return of_job + job->traffic_count + access * job->host_count;
}

static inline size_t traffic_map_count_of_job(const struct scenario_job *job)
{
    return job->traffic_count + job->access_count * job->host_count;
}

/* Fills one that is otherwise zeroed. Call traffic_map_clear() whether or not it succeeds. */
bool traffic_map_make(struct traffic_map *map, const struct scenario *scenario, uint64_t seed,
                      struct error *error);
void traffic_map_clear(struct traffic_map *map);

/* Gives a steered map's traffic, which is not running, the loads of its connections' new paths. */
bool traffic_map_reroute(struct traffic_map *map, const struct fabric *fabric,
                         struct routed_traffic *routed, const struct link_loads *loads,
                         struct error *error);
