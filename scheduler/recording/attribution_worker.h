/*
 * Attributes the slowdowns that a running scheduler sees. It is given the same records as a
 * recording, and works through them on a thread of its own, so that it never delays an order.
 */
#pragma once

#include "analysis/attribution/attributor.h"
#include "scheduler/recording/recorder.h"

struct attribution_worker {
    struct recorder *inbox;
    struct attribution_store *store;

    /* Its thread's. */
    struct attributor *attributor;
    msgpack_zone *zone;
};

struct attribution_worker *attribution_worker_start(struct error *error);
void attribution_worker_stop(struct attribution_worker *worker);
