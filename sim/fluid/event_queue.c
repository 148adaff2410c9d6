#include "sim/fluid/event_queue.h"

bool event_queue_add(struct event_queue *events, struct event *event,
                     bool (*fire)(void *owner, struct error *error), void *owner)
{
    *event = (struct event){.timer.owner = event, .fire = fire, .owner = owner};
    return timers_reserve(&events->timers, ++events->event_count);
}

int64_t event_queue_after(const struct event_queue *events, double seconds)
{
    const double ns = seconds * (double)SECOND_NS + 0.5;

    return ns < (double)(NEVER_NS - events->now_ns) / 2 ? events->now_ns + (int64_t)ns : NEVER_NS;
}

bool event_queue_advance(struct event_queue *events, int64_t now_ns, struct error *error)
{
    events->now_ns = now_ns;
    for (struct event *event; (event = timers_take_due(&events->timers, now_ns));) {
        if (!event->fire(event->owner, error))
            return false;
    }
    return true;
}
