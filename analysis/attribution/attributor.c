#include "analysis/attribution/attributor.h"

#include "analysis/attribution/breakdown.h"
#include "analysis/recording/cables.h"

/* More patterns on one link than the largest group of jobs that the policy is meant for. */
#define CROWD 256

struct attributor {
    struct attribution_store *store;
    struct traffic traffic;
    struct breakdown breakdown;
    int64_t started_ns;
    int64_t now_ns;
    int64_t judged_ns; /* a whole second; all that ended before it has been */
};

struct attributor *attributor_create(struct attribution_store *store)
{
    struct attributor *attributor = calloc(1, sizeof *attributor);

    if (attributor)
        attributor->store = store;
    return attributor;
}

void attributor_destroy(struct attributor *attributor)
{
    if (!attributor)
        return;
    traffic_clear(&attributor->traffic);
    breakdown_clear(&attributor->breakdown);
    free(attributor);
}

static void store_charge(const struct attributor *attributor, const struct store_slot *slot,
                         const struct charge *charge)
{
    const struct fabric *fabric = &attributor->traffic.fabric;
    const bool has_host = charge->cause == CAUSE_LATE_RANK && charge->host != FABRIC_NONE;
    struct fabric_link_name names[CAUSE_MAX_LINKS];
    struct explanation_link links[CAUSE_MAX_LINKS];
    uint32_t count = 0;
    uint32_t seen = 0;

    for (; seen < charge->links.count && seen < CAUSE_MAX_LINKS; seen++) {
        uint32_t same = 0;

        names[count] = traffic_link_name(&attributor->traffic, charge->links.first[seen]);
        links[count].name = names[count].text;
        while (strcmp(names[same].text, names[count].text) != 0)
            same++;
        count += same == count;
    }

    const struct explanation_cause cause = {
        .cause = charge->cause,
        .lost_s = charge->lost_s,
        .job = charge->contender ? charge->contender->job : "",
        .tenant = charge->contender ? charge->contender->tenant : "",
        .host = has_host ? fabric->nodes[charge->host].name : "",
        .links = links,
        .link_count = count,
        .more_links = charge->links.count - seen,
        .is_guess = charge->is_guess,
        .rate_bps = charge->rate_bps,
        .nominal_bps = count > 0 ? fabric->links[charge->links.first[0]].capacity_bps : 0,
    };

    store_add_loss(attributor->store, slot, &cause);
}

static void flush(struct attributor *attributor, const struct store_slot *slot)
{
    struct breakdown *breakdown = &attributor->breakdown;

    if (breakdown->collectives > 0)
        store_add_work(attributor->store, slot, breakdown->collectives, breakdown->solo_s);
    for (size_t i = 0; i < breakdown->charge_count; i++)
        store_charge(attributor, slot, &breakdown->charges[i]);
    breakdown->collectives = 0;
    breakdown->solo_s = 0;
    breakdown->charge_count = 0;
}

/*
 * A job that the store does not keep still shows what its links can carry. But it costs time for
 * each of its contenders, and in a crowd that would be quadratic.
 */
static bool is_worth_judging(const struct attributor *attributor,
                             const struct traffic_pattern *pattern)
{
    if (pattern->is_transfer)
        return false;
    if (store_keeps(attributor->store, pattern->job))
        return true;
    for (size_t i = 0; i < pattern->crossing_count; i++) {
        if (attributor->traffic.links[pattern->crossings[i].link].use_count > CROWD)
            return false;
    }
    return true;
}

/* A collective is stored under the second in which it ended. */
static void judge_pattern(struct attributor *attributor, struct traffic_pattern *pattern,
                          int64_t before_ns)
{
    struct store_slot slot = {pattern->job, pattern->tenant, 0, pattern->job_run};

    for (; pattern->judged_count < pattern->span_count; pattern->judged_count++) {
        const struct span *span = &pattern->spans[pattern->judged_count];

        if (span->to_ns >= before_ns)
            break;
        if (span->to_ns / SECOND_NS != slot.second) {
            flush(attributor, &slot);
            slot.second = span->to_ns / SECOND_NS;
            traffic_measure(&attributor->traffic, pattern);
        }
        if (is_worth_judging(attributor, pattern))
            breakdown_add_span(&attributor->traffic, pattern, span, &attributor->breakdown);
    }
    flush(attributor, &slot);
}

static void judge(struct attributor *attributor, int64_t before_ns)
{
    struct traffic_pattern *pattern;

    MAP_FOR_EACH(pattern, &attributor->traffic.patterns)
        judge_pattern(attributor, pattern, before_ns);
}

void attributor_finish(struct attributor *attributor)
{
    /* Second by second, so that each is judged by what links had shown up to then. */
    while (attributor->judged_ns <= attributor->now_ns) {
        attributor->judged_ns += SECOND_NS;
        judge(attributor, attributor->judged_ns);
    }
    judge(attributor, NEVER_NS);
}

static void advance(struct attributor *attributor, int64_t run_ns)
{
    attributor->now_ns = clock_later(attributor->now_ns, attributor->started_ns + run_ns);

    const int64_t due_ns = (attributor->now_ns - ATTRIBUTOR_DELAY_NS) / SECOND_NS * SECOND_NS;

    if (due_ns <= attributor->judged_ns)
        return;
    attributor->judged_ns = due_ns;
    judge(attributor, due_ns);
    traffic_forget(&attributor->traffic, attributor->now_ns);
    store_close_second(attributor->store, due_ns / SECOND_NS - 1);
}

static void take_start(struct attributor *attributor, const struct record_start *start)
{
    if (start->unix_ns != attributor->started_ns) {
        attributor_finish(attributor);
        traffic_clear(&attributor->traffic);
        attributor->started_ns = start->unix_ns;
        attributor->now_ns = start->unix_ns;
        attributor->judged_ns = start->unix_ns / SECOND_NS * SECOND_NS;
    }
    attributor->traffic.fabric.routing = start->sprays ? FABRIC_SPRAY : FABRIC_ECMP;
}

bool attributor_take(struct attributor *attributor, const struct record *record,
                     struct error *error)
{
    struct traffic *traffic = &attributor->traffic;

    switch (record->type) {
    case RECORD_START:
        take_start(attributor, &record->as.start);
        break;
    case RECORD_CABLE:
        return cables_add(&traffic->fabric, &traffic->cables, &record->as.cable, error);
    case RECORD_PATTERN:
        traffic_add_pattern(traffic, &record->as.pattern, false, attributor->now_ns);
        break;
    case RECORD_COLLECTIVE:
        traffic_add_collective(traffic, &record->as.collective, attributor->started_ns);
        advance(attributor, record->as.collective.done_ns);
        break;
    case RECORD_LINK:
        traffic_add_condition(traffic, &record->as.link, attributor->started_ns);
        advance(attributor, record->as.link.to_ns);
        break;
    case RECORD_TRANSFER:
        traffic_add_transfer(traffic, &record->as.transfer, attributor->started_ns);
        advance(attributor, record->as.transfer.to_ns);
        break;
    case RECORD_HEALTH:
        store_add_health(attributor->store, &record->as.health, attributor->started_ns);
        advance(attributor, record->as.health.time_ns);
        break;
    case RECORD_CLOCK:
        advance(attributor, record->as.clock.time_ns);
        break;
    }
    return true;
}
