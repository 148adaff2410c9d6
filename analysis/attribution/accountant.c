#include "analysis/attribution/accountant.h"

#include "analysis/attribution/blame.h"
#include "analysis/attribution/cabling.h"

/* More patterns on one link than the largest group of jobs that the policy is meant for. */
#define CROWD 256

struct accountant {
    struct books *books;
    struct traffic traffic;
    struct bill bill;
    int64_t started_ns;
    int64_t now_ns;
    int64_t judged_ns; /* a whole second; all that ended before it has been */
};

struct accountant *accountant_create(struct books *books)
{
    struct accountant *accountant = calloc(1, sizeof *accountant);

    if (accountant)
        accountant->books = books;
    return accountant;
}

void accountant_destroy(struct accountant *accountant)
{
    if (!accountant)
        return;
    traffic_clear(&accountant->traffic);
    bill_clear(&accountant->bill);
    free(accountant);
}

static void post_charge(const struct accountant *accountant, const struct books_page *page,
                        const struct charge *charge)
{
    const struct fabric *fabric = &accountant->traffic.fabric;
    const bool has_host = charge->cause == CAUSE_LATE_RANK && charge->host != FABRIC_NONE;
    struct fabric_link_name names[CAUSE_MAX_LINKS];
    struct explanation_link links[CAUSE_MAX_LINKS];
    uint32_t count = 0;

    for (; count < charge->links.count && count < CAUSE_MAX_LINKS; count++) {
        names[count] = fabric_link_name(fabric, charge->links.first[count]);
        links[count].name = names[count].text;
    }

    const struct explanation_cause cause = {
        .cause = cause_name(charge->cause),
        .lost_s = charge->lost_s,
        .job = charge->rival ? charge->rival->job : "",
        .tenant = charge->rival ? charge->rival->tenant : "",
        .host = has_host ? fabric->nodes[charge->host].name : "",
        .links = links,
        .link_count = count,
        .more_links = charge->links.count - count,
        .is_guess = charge->is_guess,
        .rate_bps = charge->rate_bps,
        .nominal_bps = count > 0 ? fabric->links[charge->links.first[0]].capacity_bps : 0,
    };

    books_post_loss(accountant->books, page, &cause);
}

static void post(struct accountant *accountant, const struct books_page *page)
{
    struct bill *bill = &accountant->bill;

    if (bill->collectives > 0)
        books_post_work(accountant->books, page, bill->collectives, bill->solo_s);
    for (size_t i = 0; i < bill->charge_count; i++)
        post_charge(accountant, page, &bill->charges[i]);
    bill->collectives = 0;
    bill->solo_s = 0;
    bill->charge_count = 0;
}

/*
 * A job whose account is not kept still shows what its links can carry. But each costs time for
 * each of its rivals, and in a crowd that would be quadratic.
 */
static bool is_worth_judging(const struct accountant *accountant,
                             const struct traffic_pattern *pattern)
{
    if (pattern->is_transfer)
        return false;
    if (books_keep(accountant->books, pattern->job))
        return true;
    for (size_t i = 0; i < pattern->crossing_count; i++) {
        if (accountant->traffic.links[pattern->crossings[i].link].use_count > CROWD)
            return false;
    }
    return true;
}

/* A collective is entered under the second in which it ended. */
static void judge_pattern(struct accountant *accountant, struct traffic_pattern *pattern,
                          int64_t before_ns)
{
    struct books_page page = {pattern->job, pattern->tenant, 0, pattern->job_run};

    for (; pattern->judged_count < pattern->span_count; pattern->judged_count++) {
        const struct span *span = &pattern->spans[pattern->judged_count];

        if (span->to_ns >= before_ns)
            break;
        if (span->to_ns / SECOND_NS != page.second) {
            post(accountant, &page);
            page.second = span->to_ns / SECOND_NS;
            traffic_measure(&accountant->traffic, pattern);
        }
        if (is_worth_judging(accountant, pattern))
            blame_span(&accountant->traffic, pattern, span, &accountant->bill);
    }
    post(accountant, &page);
}

static void judge(struct accountant *accountant, int64_t before_ns)
{
    struct traffic_pattern *pattern;

    MAP_FOR_EACH(pattern, &accountant->traffic.patterns)
        judge_pattern(accountant, pattern, before_ns);
}

void accountant_finish(struct accountant *accountant)
{
    /* Second by second, so that each is judged by what links had shown up to then. */
    while (accountant->judged_ns <= accountant->now_ns) {
        accountant->judged_ns += SECOND_NS;
        judge(accountant, accountant->judged_ns);
    }
    judge(accountant, NEVER_NS);
}

static void advance(struct accountant *accountant, int64_t run_ns)
{
    accountant->now_ns = clock_later(accountant->now_ns, accountant->started_ns + run_ns);

    const int64_t due_ns = (accountant->now_ns - ACCOUNTANT_DELAY_NS) / SECOND_NS * SECOND_NS;

    if (due_ns <= accountant->judged_ns)
        return;
    accountant->judged_ns = due_ns;
    judge(accountant, due_ns);
    traffic_forget(&accountant->traffic, accountant->now_ns);
    books_close_second(accountant->books, due_ns / SECOND_NS - 1);
}

static void take_start(struct accountant *accountant, const struct record_start *start)
{
    if (start->unix_ns != accountant->started_ns) {
        accountant_finish(accountant);
        traffic_clear(&accountant->traffic);
        accountant->started_ns = start->unix_ns;
        accountant->now_ns = start->unix_ns;
        accountant->judged_ns = start->unix_ns / SECOND_NS * SECOND_NS;
    }
    accountant->traffic.fabric.routing = start->sprays ? FABRIC_SPRAY : FABRIC_ECMP;
}

bool accountant_take(struct accountant *accountant, const struct record *record,
                     struct error *error)
{
    struct traffic *traffic = &accountant->traffic;

    switch (record->type) {
    case RECORD_START:
        take_start(accountant, &record->as.start);
        break;
    case RECORD_CABLE:
        return cabling_take(&traffic->fabric, &traffic->cables, &record->as.cable, error);
    case RECORD_PATTERN:
        traffic_add_pattern(traffic, &record->as.pattern, accountant->now_ns);
        break;
    case RECORD_COLLECTIVE:
        traffic_add_collective(traffic, &record->as.collective, accountant->started_ns);
        advance(accountant, record->as.collective.done_ns);
        break;
    case RECORD_LINK:
        traffic_add_trouble(traffic, &record->as.link, accountant->started_ns);
        advance(accountant, record->as.link.to_ns);
        break;
    case RECORD_TRANSFER:
        traffic_add_transfer(traffic, &record->as.transfer, accountant->started_ns);
        advance(accountant, record->as.transfer.to_ns);
        break;
    case RECORD_CLOCK:
        advance(accountant, record->as.clock.time_ns);
        break;
    }
    return true;
}
