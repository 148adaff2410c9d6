#include "tests/sim/faults/fault_run.h"

#include "engine/policy/policy.h"
#include "sim/control/real.h"
#include "sim/control/sender.h"
#include "sim/fluid/simulation.h"
#include "tests/sim/faults/cluster.h"
#include "tests/sim/faults/invariants.h"

#include <inttypes.h>

#define MAX_OVERLAP 3

/* Coordination is back only if it then lasts for longer than a lease. */
#define STEADY_NS (GATE_LEASE_NS * 3 / 2)

struct state {
    const struct fault_run *run;
    struct fault_totals *totals;
    struct random random;
    struct site *site;
    struct invariants invariants;
    struct event change;
    msgpack_sbuffer encoded;
    msgpack_zone *zone;
    uint64_t struck_count;
    bool is_done;

    struct fault faults[MAX_OVERLAP];
    size_t fault_count;
    int64_t mended_ns;   /* when the last of them ends */
    int64_t together_ns; /* since when all agents have been with one scheduler, if later */
    int64_t back_ns;     /* when the last rank then had an order, or NEVER_NS */
    uint32_t ordered[INVARIANTS_MAX_JOBS]; /* a bit for each rank that has had one */
    size_t schedulers[INVARIANTS_MAX_NODES];
    struct orders newest[INVARIANTS_MAX_NODES]; /* for a defect */
};

static int64_t now_ns(const struct state *state)
{
    return state->site->lan.events->now_ns;
}

static void await_orders_from(struct state *state, int64_t time_ns)
{
    state->together_ns = time_ns;
    state->back_ns = NEVER_NS;
    memset(state->ordered, 0, sizeof state->ordered);
}

static bool strike_daemons(void *owner, struct error *error)
{
    struct state *state = owner;
    int64_t next_ns = NEVER_NS;

    for (size_t i = 0; i < state->fault_count; i++)
        next_ns = clock_earlier(next_ns, fault_next_change_ns(&state->faults[i], now_ns(state)));
    event_queue_set(state->site->lan.events, &state->change, next_ns);
    return faults_strike_daemons(state->faults, state->fault_count, state->site, error);
}

static void plan_faults(struct state *state)
{
    const uint64_t draw = random_next(&state->random) % (2 * (uint64_t)MAX_OVERLAP);
    int64_t begin_ns = now_ns(state) + (int64_t)(random_uniform(&state->random) * SECOND_NS);

    state->fault_count = state->run->only || draw >= MAX_OVERLAP ? 1 : draw + 1;
    event_queue_set(state->site->lan.events, &state->change, begin_ns);
    for (struct fault *fault = state->faults; fault < state->faults + state->fault_count; fault++) {
        *fault = state->run->only ? *state->run->only
                                  : fault_draw(state->site, &state->random, begin_ns);
        begin_ns += (int64_t)(random_uniform(&state->random) * (double)(fault->end_ns - begin_ns));
        state->mended_ns = clock_later(state->mended_ns, fault->end_ns);
        if (state->run->is_verbose)
            printf("%.3f to %.3f s: %s; hosts %#x, schedulers %#x, directions %u, %.2f, %.3f s\n",
                   clock_seconds(fault->begin_ns), clock_seconds(fault->end_ns),
                   fault_names[fault->kind], fault->nodes, fault->schedulers, fault->directions,
                   fault->chance, clock_seconds(fault->span_ns));
    }
    await_orders_from(state, state->mended_ns);
}

static bool are_agents_together(struct state *state)
{
    const struct site *site = state->site;
    uint32_t used = 0;

    for (uint32_t node = 0; node < site->fabric.node_count; node++) {
        const size_t scheduler = site->agents[node] ? site->agents[node]->lines[0].scheduler : 0;

        if (scheduler != state->schedulers[node] && state->run->is_verbose)
            printf("  %.3f s: %s moves to scheduler %zu\n", clock_seconds(now_ns(state)),
                   site->fabric.nodes[node].name, scheduler);
        state->totals->returns += scheduler == 0 && state->schedulers[node] != 0 &&
                                  now_ns(state) >= state->faults->begin_ns &&
                                  state->fault_count > 0;
        state->schedulers[node] = scheduler;
        used |= (uint32_t)(site->agents[node] != NULL) << scheduler;
    }
    return __builtin_popcount(used) == 1;
}

/* Whether every rank has been seen with an order that was asked for since then. */
static bool are_all_ordered(struct state *state, int64_t since_ns)
{
    const struct site *site = state->site;
    bool are_all = true;

    for (uint32_t node = 0; node < site->fabric.node_count; node++) {
        const struct site_agent *agent = site->agents[node];

        for (const struct site_client *client = agent ? agent->clients : NULL; client;
             client = client->next) {
            const struct page_slot *slot = client->senders ? client->senders->slot : NULL;

            if (!slot || slot->kind == STREAM_TRANSFER)
                continue;

            uint32_t *ordered = &state->ordered[strtoul(client->tenant, NULL, 10)];

            *ordered |= (uint32_t)(invariants_order_ns(agent, &slot->gate) >= since_ns)
                        << slot->rank;
            are_all &= *ordered >> slot->rank & 1;
        }
    }
    return are_all;
}

static void count_recovery(struct state *state)
{
    for (const struct fault *fault = state->faults; fault < state->faults + state->fault_count;
         fault++) {
        int64_t *worst_ns = &state->totals->worst_recovery_ns[fault->kind];

        state->totals->counts[fault->kind]++;
        *worst_ns = clock_later(*worst_ns, state->back_ns - state->mended_ns);
    }
    state->struck_count += state->fault_count;
    state->is_done = state->struck_count >= state->run->fault_count;
}

static bool check_recovery(struct state *state, struct error *error)
{
    if (!are_agents_together(state))
        await_orders_from(state, clock_later(state->mended_ns, now_ns(state)));
    if (now_ns(state) < state->mended_ns)
        return true;
    if (state->run->is_checked) {
        state->back_ns = state->mended_ns;
        if (now_ns(state) - state->mended_ns > FAULT_RUN_RECOVERY_NS) {
            count_recovery(state);
            plan_faults(state);
        }
    } else if (state->back_ns == NEVER_NS) {
        if (now_ns(state) - state->mended_ns > FAULT_RUN_RECOVERY_NS)
            return error_set(error, "coordination is not back");
        if (are_all_ordered(state, state->together_ns)) {
            state->back_ns = now_ns(state);
            memset(state->ordered, 0, sizeof state->ordered);
        }
    } else if (are_all_ordered(state, state->back_ns + STEADY_NS)) {
        count_recovery(state);
        plan_faults(state);
    } else if (now_ns(state) - state->back_ns > FAULT_RUN_RECOVERY_NS) {
        return error_set(error, "coordination came back, and did not last");
    }
    return !state->is_done;
}

static void stretch_leases(const struct site *site)
{
    for (uint32_t node = 0; node < site->fabric.node_count; node++) {
        const struct site_agent *agent = site->agents[node];
        struct gate *gate = agent ? &agent->clients->page->slots->gate : NULL;

        if (gate && agent->station.is_frozen && invariants_order_ns(agent, gate) >= 0)
            gate->expiry_ns = lan_clock_ns(agent->lan, &agent->station) + GATE_LEASE_NS;
    }
}

static bool check(void *context, struct error *error)
{
    struct state *state = context;

    if (state->run->defect == DEFECT_STRETCHES_LEASES)
        stretch_leases(state->site);
    if (invariants_check(&state->invariants, error) && check_recovery(state, error))
        return true;
    for (size_t i = state->fault_count; i-- > 0;)
        error_prepend(error, "%s: ", fault_names[state->faults[i].kind]);
    state->totals->simulated_ns += now_ns(state);
    return error_wrap(error, "at %.3f s: ", clock_seconds(now_ns(state)));
}

/* The simulated network only copies messages. Here each must also survive its encoding. */
static void route(void *context, struct trip *trip, const struct message *message)
{
    struct state *state = context;
    struct message decoded;

    msgpack_sbuffer_clear(&state->encoded);
    if (!message_encode(message, &state->encoded))
        (void)error_no_memory(&state->invariants.breach);
    else
        message_decode(state->encoded.data, state->encoded.size, state->zone, &decoded,
                       &state->invariants.breach);
    for (size_t i = 0; i < state->fault_count; i++)
        fault_strike_message(&state->faults[i], &state->random, trip);
    if (state->run->defect == DEFECT_NEVER_RECOVERS && state->struck_count > 0 &&
        trip->node == (uint32_t)__builtin_ctz(state->faults->nodes))
        trip->arrival_ns = NEVER_NS;
}

static void deliver(void *context, const struct trip *trip, struct message *message)
{
    struct state *state = context;
    struct orders *orders = &message->as.orders;
    struct orders *newest = &state->newest[trip->node];

    if (message->type != MESSAGE_ORDERS || orders->session == 0)
        return;
    if (!invariants_note_orders(&state->invariants, trip)) {
        *newest = *orders;
    } else if (state->run->defect == DEFECT_OBEYS_STALE_ORDERS) {
        orders->stamp_ns = newest->stamp_ns;
        orders->serial = ++newest->serial;
    }
    for (size_t i = 0; state->run->defect == DEFECT_STARVES_A_JOB && i < orders->order_count; i++) {
        struct member_order *order = (struct member_order *)&orders->orders[i];

        order->rate_bps = order->standing_bps = 1;
    }
}

static bool begin(void *context, struct site *site)
{
    struct state *state = context;

    state->site = state->invariants.site = site;
    state->mended_ns = CLUSTER_STARTED_NS;
    await_orders_from(state, state->mended_ns);
    return event_queue_add(site->lan.events, &state->change, strike_daemons, state);
}

bool fault_run(const struct fault_run *run, struct fault_totals *totals, struct error *error)
{
    struct state state = {.run = run,
                          .totals = totals,
                          .random = {random_mix(run->seed, 0)},
                          .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};
    const size_t scheduler_count = run->only ? 2 : (size_t[]){1, 2, 2, 3}[run->seed % 4];
    const struct site_hooks hooks = {scheduler_count, &state, begin, route, deliver, check};
    struct job_result results[INVARIANTS_MAX_JOBS];
    struct scenario scenario = {0};
    struct policy policy = *policy_find("tactus", error);

    policy.is_checked = run->is_checked;
    if (cluster_make_up(&scenario, &state.random, run->is_verbose, error) &&
        simulate(&(struct setting){.scenario = &scenario,
                                   .policy = &policy,
                                   .seed = run->seed,
                                   .control = &real_control,
                                   .hooks = &hooks},
                 results, error))
        error_format(error, "the jobs ended before the faults did");
    totals->stale_orders += state.invariants.stale_orders;
    scenario_clear(&scenario);
    msgpack_sbuffer_destroy(&state.encoded);
    msgpack_zone_free(state.zone);
    return state.is_done || error_wrap(error, "seed %" PRIu64 ": ", run->seed);
}
