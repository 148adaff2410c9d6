/*
 * Runs one rank of a scenario's job through real NCCL. Compute is a sleep on the host. Before the
 * clock starts, each distinct collective runs once and all of its result is checked; after that,
 * each result is checked at evenly spaced places, which were cleared beforehand.
 */
#pragma once

#include "testbed/gpu/device.h"
#include "testbed/training/training.h"

struct workload {
    struct training *training;
    bool is_supervised; /* else this rank shares no state, and starts itself */
    uint32_t rank;
    ncclUniqueId id;
};

/* Adds the rank's times to the training's shared state. */
bool workload_run(const struct workload *workload, struct error *error);
