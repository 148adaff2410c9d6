/*
 * Samples, by netlink, the queues of the links that jobs share or, where they share none, of all
 * that they use. One thread may use a sampler.
 */
#pragma once

#include "testbed/network.h"

struct queues;

/* Leaves the calling thread in one of the network's nodes. */
struct queues *queues_open(const struct network *network, struct error *error);
void queues_close(struct queues *queues);

bool queues_sample(struct queues *queues, struct error *error);

/* The highest of the links' 99th percentiles; NAN where nothing was sampled. */
double queues_p99_bytes(const struct queues *queues);
