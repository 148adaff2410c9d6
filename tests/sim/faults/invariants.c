#include "tests/sim/faults/invariants.h"

#include "sim/control/sender.h"

/* No job's iteration takes a quarter of this when it runs free. */
#define MAX_STANDSTILL_NS (2 * SECOND_NS)

static size_t copy_gates(const struct site_agent *agent, struct gate gates[INVARIANTS_MAX_GATES])
{
    size_t count = 0;

    for (const struct site_client *client = agent->clients; client; client = client->next) {
        for (const struct sender *each = client->senders; each; each = each->next) {
            /* Transfers come and go, and would shift the others. */
            if (client->is_connected && each->slot->kind != STREAM_TRANSFER &&
                count < INVARIANTS_MAX_GATES)
                gates[count++] = each->slot->gate;
        }
    }
    return count;
}

/* An agent may open a gate at any time. Only orders shut one, or change its rate. */
static void check_stale_was_ignored(struct invariants *invariants, uint32_t node)
{
    struct watched_host *host = &invariants->hosts[node];
    struct gate gates[INVARIANTS_MAX_GATES];
    const size_t count = host->takes_stale ? copy_gates(invariants->site->agents[node], gates) : 0;

    for (size_t i = 0; i < count; i++) {
        if (gates[i].expiry_ns != 0 && memcmp(&gates[i], &host->gates[i], sizeof *gates) != 0)
            error_format(&invariants->breach, "%s obeyed a stale order",
                         invariants->site->fabric.nodes[node].name);
    }
    host->takes_stale = false;
}

bool invariants_note_orders(struct invariants *invariants, const struct trip *trip)
{
    struct watched_host *host = &invariants->hosts[trip->node];

    check_stale_was_ignored(invariants, trip->node);
    if (trip->sent_ns > host->newest_order_ns) {
        host->newest_order_ns = trip->sent_ns;
        return false;
    }
    host->takes_stale = true;
    invariants->stale_orders++;
    copy_gates(invariants->site->agents[trip->node], host->gates);
    return true;
}

int64_t invariants_order_ns(const struct site_agent *agent, const struct gate *gate)
{
    const int64_t expiry_ns = gate->expiry_ns - agent->station.clock_offset_ns;

    return expiry_ns > agent->lan->events->now_ns ? expiry_ns - GATE_LEASE_NS : -1;
}

static bool is_held_by_a_gate(const struct sender_set *set, int64_t now_ns)
{
    for (const struct sender *each = set->reported; each; each = each->next_reported) {
        if (invariants_order_ns(each->client->agent, &each->slot->gate) >= 0)
            return true;
    }
    return now_ns < set->answer_by_ns;
}

static void check_lease(struct invariants *invariants, const struct sender *sender)
{
    const struct site_agent *agent = sender->client->agent;
    const int64_t now_ns = agent->lan->events->now_ns;
    const char *host = agent->fabric->nodes[agent->node].name;

    if (invariants_order_ns(agent, &sender->slot->gate) >
        invariants->hosts[agent->node].newest_order_ns)
        error_format(&invariants->breach, "a gate of %s is shut past its lease", host);
    if (sender->is_reported && sender == sender->set->reported &&
        sender->set->controlled->transmission.claim.limit < 1 &&
        !is_held_by_a_gate(sender->set, now_ns))
        error_format(&invariants->breach, "a sender on %s is held past its lease", host);
}

/* Goes by the first rank of the job's first communicator. */
static void check_progress(struct invariants *invariants, const struct sender *sender)
{
    const int64_t now_ns = invariants->site->lan.events->now_ns;

    if (sender->slot->kind == STREAM_TRANSFER || sender->slot->rank != 0 ||
        sender->slot != sender->client->page->slots)
        return;

    struct watched_job *job = &invariants->jobs[strtoul(sender->client->tenant, NULL, 10)];

    if (sender->slot->counters.collectives != job->collectives)
        *job = (struct watched_job){sender->slot->counters.collectives, now_ns};
    if (now_ns - job->moved_ns > MAX_STANDSTILL_NS)
        error_format(&invariants->breach, "job %s makes no progress", sender->client->tenant);
}

bool invariants_check(struct invariants *invariants, struct error *error)
{
    const struct site *site = invariants->site;

    for (uint32_t node = 0; node < site->fabric.node_count; node++) {
        if (!site->agents[node])
            continue;
        if (invariants->hosts[node].takes_stale)
            check_stale_was_ignored(invariants, node);
        for (const struct site_client *client = site->agents[node]->clients; client;
             client = client->next) {
            for (const struct sender *each = client->senders; each; each = each->next) {
                check_lease(invariants, each);
                check_progress(invariants, each);
            }
        }
    }
    *error = invariants->breach;
    return !*invariants->breach.text;
}
