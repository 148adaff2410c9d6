/* One host's probes in the simulator. Every switch answers, a millisecond later. */
#pragma once

#include "agent/paths/tracker.h"
#include "sim/fluid/ecmp.h"

struct model_prober {
    struct prober prober; /* first, so that it leads back here */
    struct ecmp *ecmp;
    const struct event_queue *events;
    struct {
        int64_t due_ns; /* NEVER_NS where none will come */
        uint64_t hop;
    } answers[PROBE_SLOTS];
    int64_t due_ns; /* no answer comes before then */
};

void model_prober_init(struct model_prober *own, struct ecmp *ecmp,
                       const struct event_queue *events);

/* Hands over the answers that have come. `clock_ns` is the time by the tracker's clock. */
void model_prober_deliver(struct model_prober *own, struct tracker *tracker, int64_t clock_ns);
