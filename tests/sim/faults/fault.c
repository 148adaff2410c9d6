#include "tests/sim/faults/fault.h"

#define SHORTEST_NS (10 * MILLISECOND_NS)
#define LONGEST_NS (15 * SECOND_NS)
#define LONGEST_DELAY_NS (3 * SECOND_NS)

/* Long enough for agents to fail over. */
#define FLAP_STALL_NS (1500 * MILLISECOND_NS)

const char *const fault_names[FAULT_KINDS] = {
    "lose messages",     "delay messages",     "repeat messages",   "partition",
    "block connections", "restart schedulers", "freeze schedulers", "stall a scheduler on and off",
    "restart agents",    "freeze agents",
};

/* Each order of magnitude is as likely as any other. */
static int64_t draw_span_ns(struct random *random, int64_t shortest_ns, int64_t longest_ns)
{
    return (int64_t)((double)shortest_ns *
                     pow((double)longest_ns / (double)shortest_ns, random_uniform(random)));
}

/* One of the set, all of it, or some. */
static uint32_t draw_subset(struct random *random, uint32_t set)
{
    const uint64_t choice = random_next(random) % 3;

    for (uint32_t subset = set; choice > 0;) {
        const uint64_t bits = random_next(random);

        subset = set & (choice == 1 ? UINT32_C(1) << bits % 32 : (uint32_t)bits);
        if (subset != 0)
            return subset;
    }
    return set;
}

struct fault fault_draw(const struct site *site, struct random *random, int64_t begin_ns)
{
    struct fault fault = {.kind = (enum fault_kind)(random_next(random) % FAULT_KINDS),
                          .begin_ns = begin_ns};

    for (uint32_t node = 0; node < site->fabric.node_count; node++)
        fault.nodes |= (uint32_t)(site->agents[node] != NULL) << node;
    fault.end_ns = begin_ns + draw_span_ns(random, SHORTEST_NS, LONGEST_NS);
    fault.nodes = draw_subset(random, fault.nodes);
    fault.schedulers = draw_subset(random, (1U << site->lan.scheduler_count) - 1);
    fault.directions = draw_subset(random, 3);
    fault.chance = 0.05 + 0.9 * random_uniform(random);
    fault.span_ns = draw_span_ns(random, MILLISECOND_NS, LONGEST_DELAY_NS);
    if (fault.kind == FAULT_FLAP_SCHEDULER) {
        fault.schedulers = 1;
        fault.end_ns = begin_ns + 3 * FLAP_STALL_NS + 2 * fault.span_ns;
    }
    return fault;
}

static bool is_in_force(const struct fault *fault, int64_t now_ns)
{
    const bool pauses =
        fault->kind == FAULT_FLAP_SCHEDULER &&
        (now_ns - fault->begin_ns) % (FLAP_STALL_NS + fault->span_ns) >= FLAP_STALL_NS;

    return now_ns >= fault->begin_ns && now_ns < fault->end_ns && !pauses;
}

int64_t fault_next_change_ns(const struct fault *fault, int64_t now_ns)
{
    if (now_ns < fault->begin_ns)
        return fault->begin_ns;
    if (now_ns >= fault->end_ns)
        return NEVER_NS;
    if (fault->kind != FAULT_FLAP_SCHEDULER)
        return fault->end_ns;

    const int64_t period_ns = FLAP_STALL_NS + fault->span_ns;
    const int64_t phase_ns = (now_ns - fault->begin_ns) % period_ns;

    return now_ns - phase_ns + (phase_ns < FLAP_STALL_NS ? FLAP_STALL_NS : period_ns);
}

void fault_strike_message(const struct fault *fault, struct random *random, struct trip *trip)
{
    if (!is_in_force(fault, trip->sent_ns) || !(fault->nodes >> trip->node & 1) ||
        !(fault->schedulers >> trip->scheduler & 1) || trip->arrival_ns == NEVER_NS)
        return;

    const bool is_picked =
        (fault->directions >> trip->is_to_agent & 1) && random_uniform(random) < fault->chance;
    const int64_t late_ns =
        trip->arrival_ns + (int64_t)(random_uniform(random) * (double)fault->span_ns);

    if (fault->kind == FAULT_PARTITION || (fault->kind == FAULT_LOSE_MESSAGES && is_picked))
        trip->arrival_ns = NEVER_NS;
    else if (fault->kind == FAULT_BLOCKAGE)
        trip->arrival_ns = clock_later(trip->arrival_ns, fault->end_ns);
    else if (fault->kind == FAULT_DELAY_MESSAGES && is_picked)
        trip->arrival_ns = late_ns;
    else if (fault->kind == FAULT_REPEAT_MESSAGES && is_picked)
        trip->repeat_ns = late_ns;
}

static void set_frozen(struct site *site, struct station *station, bool is_frozen)
{
    if (station->is_frozen != is_frozen)
        site_freeze(site, station, is_frozen);
}

bool faults_strike_daemons(const struct fault *faults, size_t count, struct site *site,
                           struct error *error)
{
    uint32_t struck[FAULT_KINDS] = {0};

    for (const struct fault *fault = faults; fault < faults + count; fault++) {
        if (is_in_force(fault, site->lan.events->now_ns))
            struck[fault->kind] |=
                fault->kind >= FAULT_RESTART_AGENTS ? fault->nodes : fault->schedulers;
    }
    for (size_t i = 0; i < site->lan.scheduler_count; i++) {
        struct site_scheduler *scheduler = &site->schedulers[i];

        if (struck[FAULT_RESTART_SCHEDULER] >> i & 1)
            site_scheduler_kill(scheduler);
        else if (!scheduler->station.is_up && !site_start_scheduler(site, i, error))
            return false;
        set_frozen(site, &scheduler->station,
                   (struck[FAULT_FREEZE_SCHEDULER] | struck[FAULT_FLAP_SCHEDULER]) >> i & 1);
    }
    for (uint32_t node = 0; node < site->fabric.node_count; node++) {
        struct site_agent *agent = site->agents[node];

        if (!agent)
            continue;
        if (struck[FAULT_RESTART_AGENTS] >> node & 1)
            site_agent_kill(agent);
        else if (!agent->station.is_up && !site_agent_start(agent, error))
            return false;
        set_frozen(site, &agent->station, struck[FAULT_FREEZE_AGENTS] >> node & 1);
    }
    return true;
}
