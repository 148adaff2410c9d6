/*
 * Describes a testbed host to NCCL. Its NICs are divided among a job's GPUs as in a scenario
 * (docs/scenarios.md), each GPU is nearest to its own, and NVLink joins the GPUs.
 */
#pragma once

#include "testbed/layout.h"

#include <stdio.h>

/* For NCCL_TOPO_FILE. The caller checks the stream. */
void nccl_topology_write(const struct layout *layout, uint32_t node, uint32_t gpus, FILE *stream);

/*
 * Fails on a job that has more GPUs on a host than can be emulated, or for which NCCL would choose
 * another NIC than the one that a host routes by.
 */
bool nccl_topology_check(const struct fabric *fabric, const struct scenario_job *job,
                         struct error *error);
