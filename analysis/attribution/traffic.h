/*
 * The last half minute of a cluster's traffic, as its records tell it: who sent over which links
 * and when, and what was amiss with those. Private to this folder. Times are times of day.
 */
#pragma once

#include "analysis/recording/cables.h"
#include "common/base/clock.h"
#include "common/base/fair_table.h"
#include "common/wire/record.h"
#include "model/traffic/link_loads.h"

/* A collective is judged in so many equal parts, each of which may have another bottleneck. */
#define TRAFFIC_PIECES 8

#define TRAFFIC_MAX_CONDITIONS 32

/* One collective or, where there were too many to keep, several in a row. */
struct span {
    int64_t from_ns; /* when its last host was ready */
    int64_t to_ns;
    double bytes;
    double busy_s; /* within that time */
    double late_s; /* before it */
    double held_s;
    double limit_bps;
    uint32_t late_host; /* or FABRIC_NONE */
    uint32_t count;
};

/* Bytes on a link for each byte of the collective's size. They differ where paths are unknown. */
struct shares {
    double mean; /* with every such connection spread over all its paths */
    double certain;
    double possible; /* if the largest of those comes this way too */
};

struct crossing {
    uint32_t link;
    struct shares shares;
};

struct traffic_pattern {
    uint64_t id;
    char job[NAME_BYTES];
    char tenant[NAME_BYTES];
    double host_share;      /* the most payload that one host sends, for each byte */
    double solo_s_per_byte; /* 0 where no link's speed is known */
    uint64_t job_run;
    bool is_transfer; /* it is only ever a cause */
    struct crossing *crossings;
    size_t crossing_count;
    int64_t used_ns;
    struct fair_entry crossing_share;
    struct fair_entry span_share;

    struct span *spans; /* in order */
    size_t span_count;
    size_t span_capacity;
    size_t judged_count;

    /* breakdown.c's scratch: what it sent during the span that is being judged. */
    uint64_t visit;
    bool is_own; /* it is the same job's */
    double sent_bytes;
    double piece_bytes[TRAFFIC_PIECES];
};

struct traffic_use {
    struct traffic_pattern *pattern;
    struct shares shares;
};

/* What the engine's estimator and the port's own counters said of a link, as recorded. */
struct link_condition {
    int64_t from_ns;
    int64_t to_ns;
    double capacity_bps; /* 0 where it is the cable's */
    double background_bps;
    bool is_down;
};

struct traffic_link {
    struct traffic_use *uses;
    size_t use_count;
    size_t use_capacity;
    struct link_condition *conditions; /* a ring of the latest; NULL until there is one */
    size_t condition_count;            /* in all */
    double proven_bps;                 /* the most that it has lately been seen to carry */
    int64_t proven_ns;
};

/* A zeroed one is empty. */
struct traffic {
    struct fabric fabric;
    struct cable_index cables;
    struct router *router;
    struct traffic_link *links;
    size_t link_capacity;
    struct map patterns; /* by id */
    struct fair_table crossing_shares;
    struct fair_table span_shares;
    bool has_probed_paths;

    /* Scratch, for the pattern that is being placed. */
    struct connection *connections;
    size_t connection_capacity;
    struct link_loads loads;
};

/* What cannot be placed on the fabric, or finds no room, is passed over. */
void traffic_add_pattern(struct traffic *traffic, const struct record_pattern *record,
                         bool is_transfer, int64_t now_ns);
void traffic_add_collective(struct traffic *traffic, const struct record_collective *record,
                            int64_t started_ns);
void traffic_add_transfer(struct traffic *traffic, const struct record_transfer *record,
                          int64_t started_ns);
void traffic_add_condition(struct traffic *traffic, const struct record_link *record,
                           int64_t started_ns);

/* Sets `solo_s_per_byte` from the cables' present speeds. */
void traffic_measure(const struct traffic *traffic, struct traffic_pattern *pattern);

/*
 * Probes show which connections share an uplink, but not which of a leaf's uplinks that is. Once
 * there are such paths, a switch above the leaves is therefore named "*".
 */
struct fabric_link_name traffic_link_name(const struct traffic *traffic, uint32_t link);

/* NULL where nothing was amiss. */
const struct link_condition *traffic_condition_at(const struct traffic_link *link, int64_t time_ns);

/* Drops the spans and patterns that are too old to matter at this time. */
void traffic_forget(struct traffic *traffic, int64_t now_ns);

void traffic_clear(struct traffic *traffic);
