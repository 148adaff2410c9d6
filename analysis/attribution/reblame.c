#include "analysis/attribution/reblame.h"

#include "analysis/recording/health_copy.h"

static bool names_host(const struct health *health, const char *host)
{
    for (size_t i = 0; i < health->rank_count; i++) {
        if (strcmp(health->ranks[i].host, host) == 0)
            return true;
    }
    return false;
}

/* Returns the time that the slice had under that cause. */
static double take_entries(struct slice *slice, enum cause cause)
{
    for (size_t i = 0; i < SLICE_MAX_ENTRIES; i++) {
        if (slice->entries[i].party && slice->entries[i].party->cause == cause)
            slice->entries[i].party = NULL;
    }
    return slice->sums.lost_s[cause];
}

static void move_to_ranks(struct reblamed *reblamed, enum cause cause)
{
    const double lost_s = take_entries(&reblamed->slice, cause);

    reblamed->slice.sums.lost_s[cause] = 0;
    reblamed->slice.sums.lost_s[CAUSE_LATE_RANK] += lost_s;
    reblamed->moved_s += lost_s;
}

static void blame_ranks(struct reblamed *reblamed)
{
    /* Where lateness was measured, what is left unexplained is something else. */
    if (reblamed->slice.sums.lost_s[CAUSE_LATE_RANK] == 0)
        move_to_ranks(reblamed, CAUSE_UNEXPLAINED);
    move_to_ranks(reblamed, CAUSE_SUSPECT);
    for (size_t i = 0; i < SLICE_MAX_ENTRIES; i++) {
        struct entry *entry = &reblamed->slice.entries[i];

        if (!entry->party || entry->party->cause != CAUSE_LATE_RANK ||
            !names_host(reblamed->fault, party_next_name(party_next_name(entry->party->names))))
            continue;
        reblamed->moved_s += entry->lost_s;
        entry->party = NULL;
    }
}

struct reblamed reblame_slice(const struct slice *slice, const struct job_episodes *episodes,
                              int64_t run_start_ns)
{
    const struct archive_span span = {slice->first_second * SECOND_NS,
                                      (slice->last_second + 1) * SECOND_NS};
    struct reblamed reblamed = {*slice, episodes_find_fault(episodes, span, run_start_ns), 0};

    if (episodes_blames_ranks(reblamed.fault))
        blame_ranks(&reblamed);
    else if (reblamed.fault && reblamed.fault->link_count > 0)
        reblamed.moved_s = take_entries(&reblamed.slice, CAUSE_SUSPECT);
    return reblamed;
}

static struct explanation_cause cause_for_ranks(const struct health *fault)
{
    const char *host = fault->ranks[0].host;

    for (size_t i = 1; i < fault->rank_count; i++)
        host = strcmp(host, fault->ranks[i].host) == 0 ? host : "";
    return (struct explanation_cause){CAUSE_LATE_RANK,       .job = "",
                                      .tenant = "",          .host = host,
                                      .ranks = fault->ranks, .rank_count = fault->rank_count};
}

static struct explanation_cause cause_for(const struct health *fault,
                                          struct explanation_link links[CAUSE_MAX_LINKS])
{
    const size_t count = fault->link_count < CAUSE_MAX_LINKS ? fault->link_count : CAUSE_MAX_LINKS;

    if (episodes_blames_ranks(fault))
        return cause_for_ranks(fault);
    for (size_t i = 0; i < count; i++)
        links[i].name = fault->links[i].name;
    return (struct explanation_cause){CAUSE_SUSPECT,
                                      .job = "",
                                      .tenant = "",
                                      .host = "",
                                      .links = links,
                                      .link_count = count,
                                      .more_links = (uint32_t)(fault->link_count - count),
                                      .is_guess = !health_blames_network(fault->cause)};
}

static bool is_same(const struct explanation_cause *a, const struct explanation_cause *b)
{
    bool is_alike = reblame_made(a) && a->is_guess == b->is_guess &&
                    a->rank_count == b->rank_count && a->link_count == b->link_count;

    for (size_t i = 0; is_alike && i < a->rank_count; i++)
        is_alike = a->ranks[i].rank == b->ranks[i].rank;
    for (size_t i = 0; is_alike && i < a->link_count; i++)
        is_alike = strcmp(a->links[i].name, b->links[i].name) == 0;
    return is_alike;
}

void reblame_add_cause(const struct reblamed *reblamed, msgpack_zone *zone,
                       struct explanation_cause *causes, size_t *count)
{
    struct explanation_link wanted_links[CAUSE_MAX_LINKS];
    const struct health *fault = reblamed->fault;

    if (reblamed->moved_s == 0)
        return;

    const struct explanation_cause wanted = cause_for(fault, wanted_links);

    for (struct explanation_cause *cause = causes; cause < causes + *count; cause++) {
        if (is_same(cause, &wanted)) {
            cause->lost_s += reblamed->moved_s;
            return;
        }
    }

    const struct health *copy =
        health_copy(fault, msgpack_zone_malloc(zone, health_copy_bytes(fault)));
    struct explanation_link *links = msgpack_zone_malloc(zone, sizeof wanted_links);

    if (!copy || !links)
        return;
    causes[*count] = cause_for(copy, links);
    causes[(*count)++].lost_s = reblamed->moved_s;
}

bool reblame_made(const struct explanation_cause *cause)
{
    return cause->rank_count > 0 ||
           (cause->cause == CAUSE_SUSPECT && cause->link_count > 0 && cause->nominal_bps == 0);
}
