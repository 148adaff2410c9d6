/*
 * Reads a host's NICs on a thread of its own, because a counter can take a millisecond of the
 * firmware's time and no order may wait for that. The counters are totals, so only the latest
 * readings are kept. One other thread may use a sampler.
 */
#pragma once

#include "agent/nic/list.h"
#include "common/base/log.h"
#include "model/counters/batcher.h"

struct sampler;

/* With an empty list it finds the NICs itself, and goes on looking. `root` must outlive it. */
struct sampler *sampler_start(const struct nic_list *list, const char *root, struct log *log,
                              struct error *error);
void sampler_stop(struct sampler *sampler);

/* Readable when there are readings to take. */
int sampler_fd(const struct sampler *sampler);

/* NULL where there is nothing new. Valid until the next call. */
const struct nic_readings *sampler_take(struct sampler *sampler);

/* The NICs that the readings last taken are of. It only ever grows. */
const struct nic_list *sampler_taken_list(const struct sampler *sampler);

/* Has the NICs read now, without waiting for it. */
void sampler_ask(struct sampler *sampler);
