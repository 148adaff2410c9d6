#include "sim/fluid/model_prober.h"

#define ANSWER_NS MILLISECOND_NS

static bool send_probe(struct prober *prober, uint32_t slot, const struct probe *probe)
{
    struct model_prober *own = (struct model_prober *)prober;
    uint64_t hop;

    if (!ecmp_answer(own->ecmp, &probe->ends, probe->port, probe->ttl, &hop))
        return true;
    own->answers[slot].due_ns = own->events->now_ns + ANSWER_NS;
    own->answers[slot].hop = hop != 0 ? hop : HOP_DESTINATION;
    own->due_ns = clock_earlier(own->due_ns, own->answers[slot].due_ns);
    return true;
}

static void end_probe(struct prober *prober, uint32_t slot)
{
    ((struct model_prober *)prober)->answers[slot].due_ns = NEVER_NS;
}

void model_prober_init(struct model_prober *own, struct ecmp *ecmp,
                       const struct event_queue *events)
{
    *own = (struct model_prober){{send_probe, end_probe}, ecmp, events, .due_ns = NEVER_NS};
    for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++)
        end_probe(&own->prober, slot);
}

void model_prober_deliver(struct model_prober *own, struct tracker *tracker, int64_t clock_ns)
{
    if (own->events->now_ns < own->due_ns)
        return;
    own->due_ns = NEVER_NS;
    for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
        if (own->answers[slot].due_ns <= own->events->now_ns)
            tracker_take_answer(tracker, slot, own->answers[slot].hop, clock_ns);
        own->due_ns = clock_earlier(own->due_ns, own->answers[slot].due_ns);
    }
}
