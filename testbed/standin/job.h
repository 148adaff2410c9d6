/*
 * Stand-in ranks, for machines that have no NCCL. Each is a forked process that loads the real
 * plugin, makes NCCL's calls to it, and runs and checks real collectives.
 *
 * Ranks need no namespace: they use the first interface that NCCL_SOCKET_IFNAME names, which may be
 * loopback, and the agent at TACTUS_AGENT.
 */
#pragma once

#include "testbed/options.h"
#include "testbed/training/training.h"

struct standin_job;

/* Call before forking the ranks. Borrows the training. NULL when memory runs out. */
struct standin_job *standin_create(const struct training *training,
                                   const struct rank_options *options);
void standin_destroy(struct standin_job *job);

/* The whole life of one rank. Call it in a new process, which must exit when it returns. */
bool standin_run_rank(const struct standin_job *job, uint32_t number, struct error *error);
