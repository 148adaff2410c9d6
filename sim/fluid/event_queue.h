/* The simulated clock, and what is due on it. */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/timers.h"

/* Part of its owner, and may not move once added. */
struct event {
    struct timer timer;
    bool (*fire)(void *owner, struct error *error);
    void *owner;
};

/* A zeroed one is empty, and at time 0. */
struct event_queue {
    int64_t now_ns;
    struct timers timers;
    size_t event_count;
};

/* Makes room for the event, so that setting it cannot fail. */
bool event_queue_add(struct event_queue *events, struct event *event,
                     bool (*fire)(void *owner, struct error *error), void *owner);

/* Sets or moves the event; NEVER_NS cancels it. */
static inline void event_queue_set(struct event_queue *events, struct event *event, int64_t at_ns)
{
    timers_set(&events->timers, &event->timer, at_ns);
}

/* The time so long from now, to the nearest nanosecond; NEVER_NS where that is beyond the clock. */
int64_t event_queue_after(const struct event_queue *events, double seconds);

/* Moves the clock, and fires what is due until nothing is. Stops at the first that fails. */
bool event_queue_advance(struct event_queue *events, int64_t now_ns, struct error *error);
