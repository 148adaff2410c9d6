/*
 * A scenario: a fabric, the jobs that share it and what disturbs it (docs/scenarios.md).
 * The simulator and the testbed both run one. A scenario owns all that it points to.
 * job.h builds one in code.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/collective.h"
#include "common/input/notes.h"
#include "model/topology/fabric.h"
#include "model/traffic/connection.h"

/* Each counts over the whole scenario. fabric.h has the limits on hosts. */
#define SCENARIO_MAX_JOBS 200000
#define SCENARIO_MAX_STEPS 4000000  /* in one iteration of each job, with repeats unrolled */
#define SCENARIO_MAX_FLOWS 20000000 /* in all distinct collectives */
#define SCENARIO_MAX_RANKS 64000000 /* in all groups */

#define SCENARIO_MAX_STREAMS 1000000 /* a job's hosts times its distinct reads and writes */

/*
 * Ranks that run a collective together: `set_count` sets of `set_size`, side by side, each in ring
 * order. Rank r is GPU r % gpus_per_host of the host r / gpus_per_host. A job's collectives on one
 * group run in the order issued. Group 0 is the whole job.
 */
struct rank_group {
    char *name;
    uint32_t *ranks;
    uint32_t set_count;
    uint32_t set_size;
    uint32_t known_traffic[COLLECTIVE_KINDS]; /* job.c's: an index plus 1, or 0 */
};

/* The traffic of one kind of collective on one group. Flows within a host are left out. */
struct traffic {
    enum collective_kind kind;
    uint32_t group;
    struct connection *flows;
    size_t flow_count;
    uint32_t latency_steps; /* how many times the fabric's latency is added */
    bool is_explicit;       /* the flows were given, and do not follow from kind and group */
};

/* A read from storage or a write to it, which each of a job's hosts makes. See access.h. */
struct access {
    bool is_write;
    bool is_coordinated; /* else no policy is told of it */
    uint32_t server;     /* a host of the fabric */
    uint64_t bytes;
    uint32_t files;
    int64_t open_ns;   /* for each */
    uint32_t prefetch; /* reads that may be made before their steps */
    uint32_t every;    /* it is made once in so many times that its step comes */
    int64_t by_ns;     /* the time allowed to one that nobody waits for; else 0 */
    int64_t period_ns; /* the job's compute from one to the next */
};

/* A warm-up or checkpoint that is made once, and belongs to no job. */
struct standalone_transfer {
    char *name;
    uint32_t host; /* the end that paces it */
    struct access access;
    int64_t start_ns;
};

enum step_type {
    STEP_COMPUTE,
    STEP_COLLECTIVE,
    STEP_WAIT,
    STEP_ACCESS,
};

struct step {
    enum step_type type;
    int64_t compute_ns; /* COMPUTE */
    uint32_t traffic;   /* COLLECTIVE: an index into the job's */
    uint64_t bytes;     /* COLLECTIVE: one rank's whole buffer */
    bool is_async;      /* COLLECTIVE: the next step does not wait for it */
    uint32_t awaited;   /* WAIT: the index of an earlier, asynchronous step */
    uint32_t access;    /* ACCESS: an index into the job's */
};

struct scenario_job {
    char *name;
    bool continues_previous; /* it is a later stretch of the same recorded job as the one before */
    double weight;
    uint32_t *hosts; /* nodes of the fabric */
    size_t host_count;
    uint32_t gpus_per_host;
    int64_t start_ns;
    int64_t start_spread_ns; /* the seed delays the start by up to this much */
    int64_t stop_ns;         /* at most the scenario's duration */
    uint64_t iterations;     /* stop after so many; 0 for no such limit */
    double jitter;
    struct rank_group *groups;
    size_t group_count;
    struct traffic *traffic;
    size_t traffic_count;
    struct access *accesses; /* no two are equal */
    size_t access_count;
    struct step *steps; /* one iteration */
    size_t step_count;

    size_t group_capacity;
    size_t traffic_capacity;
    size_t access_capacity;
    size_t step_capacity;
};

enum disturbance_type {
    DISTURBANCE_CAPACITY,
    DISTURBANCE_TRAFFIC,
};

struct disturbance {
    enum disturbance_type type;
    int64_t at_ns;
    int64_t until_ns;       /* or NEVER_NS */
    uint32_t link;          /* CAPACITY: this link and its reverse, link ^ 1 */
    double capacity;        /* CAPACITY: the fraction that is left */
    struct connection flow; /* TRAFFIC */
    double rate_bps;        /* TRAFFIC */
};

struct scenario {
    struct fabric fabric;
    struct fabric_link
        *told_links; /* or NULL: its links, at the speeds that the scheduler is told */
    int64_t duration_ns;
    int64_t control_delay_ns;
    struct scenario_job *jobs;
    size_t job_count;
    struct standalone_transfer *transfers;
    size_t transfer_count;
    struct disturbance *disturbances;
    size_t disturbance_count;
    struct notes notes; /* what reading it assumed or dropped, for the user to see */

    size_t job_capacity;
    struct map job_names; /* and those of transfers */
    size_t total_steps;
    size_t total_flows;
    size_t total_ranks;
    size_t total_streams;
};

/* What a scenario that does not say otherwise gets. */
#define SCENARIO_DURATION_NS (60 * SECOND_NS)
#define SCENARIO_CONTROL_DELAY_NS (200 * MICROSECOND_NS)

void scenario_clear(struct scenario *scenario);

/* Jobs that ran to the end still do, and none runs past it. */
void scenario_set_duration(struct scenario *scenario, int64_t duration_ns);

/* Has the scheduler believe the speeds of another fabric, which must have the same links. */
bool scenario_tell_speeds(struct scenario *scenario, const struct fabric *told,
                          struct error *error);

/* The fabric as the scheduler is told it. It borrows from the scenario, so do not clear it. */
struct fabric scenario_told_fabric(const struct scenario *scenario);

/* These depend on nothing but their arguments, so every policy meets the same luck. */
int64_t scenario_start_ns(const struct scenario *scenario, size_t job, uint64_t seed);
double scenario_jitter(const struct scenario *scenario, size_t job, uint64_t seed,
                       uint64_t iteration);
