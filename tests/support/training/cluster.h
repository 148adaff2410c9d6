/*
 * Modelled jobs (job.h) under real agents and a real scheduler, with no sockets, on an injected
 * clock. The hosts are h0, h1 and so on, and their clocks are hours apart. One thread may use all
 * clusters.
 */
#pragma once

#include "scheduler/scheduler.h"
#include "tests/support/training/job.h"

/* A rank's pid is this, plus its place among all that the cluster has started. */
#define MODEL_FIRST_PID 1000

struct model_cluster_options {
    uint32_t hosts;
    uint64_t seed;
    int64_t tick_ns;
    uint32_t hosts_per_leaf; /* of a fabric with one spine, and one NIC in a host; 0 for none */
    enum mode mode;          /* observe, unless it is set */
    bool skips_encoding;     /* messages are handed over as they are */
    bool counts_cpu;         /* the clock also moves on by the scheduler's processor time */
    struct log *log;         /* or NULL */
};

struct model_totals {
    int64_t elapsed_ns;
    uint64_t reports;
    uint64_t report_bytes;
    uint64_t orders;
    int64_t cpu_ns; /* the scheduler's, from decoding reports to encoding orders */
};

struct model_cluster;

struct model_cluster *model_cluster_create(const struct model_cluster_options *options);
void model_cluster_destroy(struct model_cluster *cluster);

/* On `first_host` and those after it. The cluster owns the job. */
struct model_job *model_cluster_start(struct model_cluster *cluster, const struct model_spec *spec,
                                      uint32_t first_host);

/* Runs for at least one tick. */
void model_cluster_run(struct model_cluster *cluster, int64_t span_ns);

struct model_totals model_cluster_totals(const struct model_cluster *cluster);

uint64_t model_cluster_reports(const struct model_cluster *cluster, uint32_t host);

/* The answer is valid until the next request. NULL stands for an operator's key. */
const struct message *model_cluster_ask(struct model_cluster *cluster, const struct identity *key,
                                        const struct request *request);

enum model_agent_state {
    MODEL_AGENT_RUNS,
    MODEL_AGENT_SILENT,
    MODEL_AGENT_SEES_NO_PLUGIN, /* in the processes that start from now on */
};

void model_cluster_set_agent(struct model_cluster *cluster, uint32_t host,
                             enum model_agent_state state);

/* From now on the agent reads so many NICs, with a bit in `down` for each whose port is down. */
void model_cluster_set_ports(struct model_cluster *cluster, uint32_t host, uint32_t count,
                             uint64_t down);

/* Before its first report. Agents have no keys otherwise. */
void model_cluster_give_key(struct model_cluster *cluster, uint32_t host,
                            const struct identity *key);

void model_cluster_restart_agent(struct model_cluster *cluster, uint32_t host);
void model_cluster_restart_scheduler(struct model_cluster *cluster);
