#include "analysis/attribution/breakdown.h"

#include <math.h>

#define ROUNDING_S 1e-8

/* Links that would cost within this part of the worst are equally to blame. */
#define ALIKE 0.9

/* Less than this is put down to latency and start-up, and not to any link. */
#define TELLING_PART 0.2
#define TELLING_S 0.005

/* A link is cleared of suspicion if, so lately, it has carried so much more than now. */
#define PROOF_MEMORY_NS (3 * SECOND_NS)
#define PROOF_MARGIN 1.3

/* One slow link under several slow jobs is likelier than one under each. */
#define SHARED_LINK_ODDS 1.25

/* What the span met on one link. */
struct pressure {
    double contender_bytes[TRAFFIC_PIECES];
    double harm[TRAFFIC_PIECES]; /* what that could have cost, in seconds */
    double carried_bps;          /* by all */
    bool has_contenders;
    bool is_uncertain; /* some of that traffic, or of its own, may have taken another path */
};

struct assessment {
    struct traffic *traffic;
    struct traffic_pattern *pattern;
    const struct span *span;
    struct breakdown *breakdown;
    double piece_s;
    double bytes_per_s; /* of the collective, had nothing but a limit slowed it */
    double left_s;      /* lost, and not yet charged */
    bool is_limited;    /* below its solo speed, by an operator */
    bool is_guessing;   /* at the paths that are unknown */
};

static bool is_same_charge(const struct charge *a, const struct charge *b)
{
    return a->contender == b->contender && a->cause == b->cause && a->host == b->host &&
           a->is_guess == b->is_guess && a->links.first[0] == b->links.first[0];
}

static void charge(struct assessment *assessment, struct charge item)
{
    struct breakdown *breakdown = assessment->breakdown;

    item.lost_s = fmin(item.lost_s, assessment->left_s);
    if (!(item.lost_s > ROUNDING_S))
        return;
    assessment->left_s -= item.lost_s;
    for (size_t i = 0; i < breakdown->charge_count; i++) {
        struct charge *old = &breakdown->charges[breakdown->next_charge % breakdown->charge_count];

        breakdown->next_charge = (size_t)(old - breakdown->charges) + 1;
        if (!is_same_charge(old, &item))
            continue;
        old->lost_s += item.lost_s;
        old->rate_bps += (item.rate_bps - old->rate_bps) * item.lost_s / old->lost_s;
        return;
    }
    if (ARRAY_RESERVE(breakdown->charges, breakdown->charge_capacity, breakdown->charge_count + 1))
        breakdown->charges[breakdown->charge_count++] = item;
}

static void add_link(struct blamed_links *links, uint32_t link)
{
    if (links->count < CAUSE_MAX_LINKS)
        links->first[links->count] = link;
    links->count++;
}

static size_t first_span_after(const struct traffic_pattern *pattern, int64_t time_ns)
{
    size_t low = 0;
    size_t high = pattern->span_count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (pattern->spans[middle].to_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * A contender is taken to send evenly over each of its spans. But a job is held so that others may
 * go at full speed, and so those are taken to have done. A transfer's spans follow its real rate.
 */
static void watch_contender(const struct assessment *assessment, struct traffic_pattern *contender)
{
    const struct span *own = assessment->span;
    const double length_s = clock_seconds(own->to_ns - own->from_ns);
    const double width_s = length_s / TRAFFIC_PIECES;
    const double duty = own->busy_s / length_s;

    contender->visit = assessment->breakdown->visit;
    contender->is_own = !contender->is_transfer &&
                        strcmp(contender->job, assessment->pattern->job) == 0 &&
                        strcmp(contender->tenant, assessment->pattern->tenant) == 0;
    contender->sent_bytes = 0;
    memset(contender->piece_bytes, 0, sizeof contender->piece_bytes);
    for (size_t i = first_span_after(contender, own->from_ns);
         i < contender->span_count && contender->spans[i].from_ns < own->to_ns; i++) {
        const struct span *span = &contender->spans[i];
        const double from_s = fmax(clock_seconds(span->from_ns - own->from_ns), 0);
        const double to_s = fmin(clock_seconds(span->to_ns - own->from_ns), length_s);
        const double even_rate = span->bytes / clock_seconds(span->to_ns - span->from_ns);
        const double full_rate =
            fmin(1 / contender->solo_s_per_byte, span->bytes / (to_s - from_s));
        const bool was_let_past =
            own->held_s > 0 && span->limit_bps == 0 && !contender->is_transfer;
        const double rate = duty * (was_let_past ? fmax(full_rate, even_rate) : even_rate);

        contender->sent_bytes += duty * even_rate * (to_s - from_s);
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            contender->piece_bytes[piece] +=
                rate * fmax(fmin(to_s, (piece + 1) * width_s) - fmax(from_s, piece * width_s), 0);
    }
}

static bool is_uncertain(const struct shares *shares)
{
    return shares->possible > shares->certain;
}

static double share_of(const struct assessment *assessment, const struct shares *shares)
{
    return assessment->is_guessing ? shares->possible : shares->certain;
}

static struct link_condition condition_in(const struct assessment *assessment, uint32_t link,
                                          int piece)
{
    const struct span *span = assessment->span;
    const int64_t middle_ns =
        span->from_ns + (span->to_ns - span->from_ns) / TRAFFIC_PIECES / 2 * (2 * piece + 1);
    const struct link_condition *found =
        traffic_condition_at(&assessment->traffic->links[link], middle_ns);
    const double nominal_bps = assessment->traffic->fabric.links[link].capacity_bps;
    struct link_condition condition = found ? *found : (struct link_condition){0};

    if (condition.capacity_bps == 0 || condition.capacity_bps > nominal_bps)
        condition.capacity_bps = nominal_bps;
    return condition;
}

/* The time that a piece loses if others take so many bytes of the link, and it has the rest. */
static double harm_of(const struct assessment *assessment, const struct crossing *crossing,
                      double capacity_bps, double other_bytes)
{
    const double wanted_bytes_per_s =
        share_of(assessment, &crossing->shares) * assessment->bytes_per_s;
    const double spare_bytes = (capacity_bps / 8 - wanted_bytes_per_s) * assessment->piece_s;

    return wanted_bytes_per_s > 0 ? fmax(other_bytes - spare_bytes, 0) / wanted_bytes_per_s : 0;
}

static struct pressure press(const struct assessment *assessment, const struct crossing *crossing)
{
    const struct traffic_link *link = &assessment->traffic->links[crossing->link];
    double carried_bytes = share_of(assessment, &crossing->shares) * assessment->span->bytes;
    struct pressure pressure = {.is_uncertain = is_uncertain(&crossing->shares)};

    for (size_t i = 0; i < link->use_count; i++) {
        struct traffic_pattern *contender = link->uses[i].pattern;
        const double share = share_of(assessment, &link->uses[i].shares);

        if (contender == assessment->pattern || share == 0)
            continue;
        if (contender->visit != assessment->breakdown->visit)
            watch_contender(assessment, contender);
        if (contender->sent_bytes == 0)
            continue;
        pressure.has_contenders = true;
        pressure.is_uncertain |= is_uncertain(&link->uses[i].shares);
        carried_bytes += share * contender->sent_bytes;
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            pressure.contender_bytes[piece] += share * contender->piece_bytes[piece];
    }
    for (int piece = 0; (pressure.has_contenders || link->conditions) && piece < TRAFFIC_PIECES;
         piece++) {
        const struct link_condition condition = condition_in(assessment, crossing->link, piece);
        const double background_bytes = condition.background_bps / 8 * assessment->piece_s;

        carried_bytes += background_bytes;
        pressure.harm[piece] = harm_of(assessment, crossing, condition.capacity_bps,
                                       pressure.contender_bytes[piece] + background_bytes);
    }
    pressure.carried_bps = 8 * carried_bytes / assessment->span->busy_s;
    return pressure;
}

static enum cause cause_of(const struct traffic_pattern *contender)
{
    if (contender->is_transfer)
        return CAUSE_TRANSFER;
    return contender->is_own ? CAUSE_OWN : CAUSE_JOB;
}

/* A slow link is charged with what a sound one would have spared. Its users share the rest. */
static void charge_link(struct assessment *assessment, size_t place, int piece, double lost_s,
                        struct blamed_links links)
{
    const struct crossing *crossing = &assessment->pattern->crossings[place];
    const struct traffic_link *link = &assessment->traffic->links[crossing->link];
    const struct pressure *pressure = &assessment->breakdown->pressures[place];
    const struct link_condition condition = condition_in(assessment, crossing->link, piece);
    const double nominal_bps = assessment->traffic->fabric.links[crossing->link].capacity_bps;
    const double background_bytes = condition.background_bps / 8 * assessment->piece_s;
    const double other_bytes = pressure->contender_bytes[piece] + background_bytes;
    const double users_s =
        lost_s * (harm_of(assessment, crossing, nominal_bps, other_bytes) / pressure->harm[piece]);
    const bool is_guess = assessment->is_guessing;

    charge(assessment,
           (struct charge){CAUSE_DEGRADED, .links = links, .is_guess = is_guess,
                           .lost_s = lost_s - users_s, .rate_bps = condition.capacity_bps});
    if (other_bytes == 0)
        return;
    charge(assessment, (struct charge){CAUSE_BACKGROUND, .links = links, .is_guess = is_guess,
                                       .lost_s = users_s * background_bytes / other_bytes,
                                       .rate_bps = condition.background_bps});
    for (size_t i = 0; i < link->use_count; i++) {
        const struct traffic_pattern *contender = link->uses[i].pattern;
        const double bytes =
            share_of(assessment, &link->uses[i].shares) * contender->piece_bytes[piece];

        if (contender == assessment->pattern || bytes == 0)
            continue;

        charge(assessment,
               (struct charge){cause_of(contender), contender->is_own ? NULL : contender,
                               .links = links, .is_guess = is_guess,
                               .lost_s = users_s * bytes / other_bytes});
    }
}

static void charge_piece(struct assessment *assessment, int piece, double worst_harm, double lost_s)
{
    struct blamed_links links = {0};
    size_t first = 0;

    for (size_t i = 0; i < assessment->pattern->crossing_count; i++) {
        if (assessment->breakdown->pressures[i].harm[piece] < ALIKE * worst_harm)
            continue;
        first = links.count == 0 ? i : first;
        add_link(&links, assessment->pattern->crossings[i].link);
    }
    if (links.count > 0)
        charge_link(assessment, first, piece, lost_s, links);
}

/* All flows of a collective advance together, so in each piece only its worst link counts. */
static void charge_bottlenecks(struct assessment *assessment)
{
    double worst[TRAFFIC_PIECES] = {0};
    double sum_s = 0;

    for (size_t i = 0; i < assessment->pattern->crossing_count; i++) {
        struct pressure *pressure = &assessment->breakdown->pressures[i];

        *pressure = press(assessment, &assessment->pattern->crossings[i]);
        /* A link whose traffic is all certain has been charged already. */
        if (assessment->is_guessing && !pressure->is_uncertain)
            memset(pressure->harm, 0, sizeof pressure->harm);
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            worst[piece] =
                pressure->harm[piece] > worst[piece] ? pressure->harm[piece] : worst[piece];
    }
    for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
        sum_s += fmin(worst[piece], assessment->piece_s);

    const double scale = sum_s > assessment->left_s ? assessment->left_s / sum_s : 1;

    for (int piece = 0; piece < TRAFFIC_PIECES; piece++) {
        if (worst[piece] > 0)
            charge_piece(assessment, piece, worst[piece],
                         scale * fmin(worst[piece], assessment->piece_s));
    }
}

static void note_proofs(const struct assessment *assessment)
{
    for (size_t i = 0; i < assessment->pattern->crossing_count; i++) {
        struct traffic_link *link =
            &assessment->traffic->links[assessment->pattern->crossings[i].link];
        const double carried_bps = assessment->breakdown->pressures[i].carried_bps;

        if (carried_bps < ALIKE * link->proven_bps &&
            assessment->span->to_ns - link->proven_ns < PROOF_MEMORY_NS)
            continue;
        link->proven_bps = carried_bps;
        link->proven_ns = assessment->span->to_ns;
    }
}

static bool is_telling(const struct assessment *assessment)
{
    return assessment->left_s >= TELLING_PART * assessment->span->busy_s &&
           assessment->left_s >= TELLING_S * assessment->span->count;
}

/* Its flows have moved to other paths, at a cost that cannot be worked out. */
static void charge_dead_links(struct assessment *assessment)
{
    struct charge item = {CAUSE_DEGRADED, .is_guess = true, .lost_s = assessment->left_s};

    for (size_t i = 0; i < assessment->pattern->crossing_count; i++) {
        const uint32_t link = assessment->pattern->crossings[i].link;

        if (condition_in(assessment, link, TRAFFIC_PIECES / 2).is_down)
            add_link(&item.links, link);
    }
    if (item.links.count > 0)
        charge(assessment, item);
}

/* The fuller a link was, the less it need have lost to be the cause. */
static double suspicion(const struct assessment *assessment, size_t place, int64_t proofs_from_ns)
{
    const uint32_t link = assessment->pattern->crossings[place].link;
    const struct traffic_link *record = &assessment->traffic->links[link];
    const struct pressure *pressure = &assessment->breakdown->pressures[place];

    if (record->proven_ns > proofs_from_ns &&
        record->proven_bps > PROOF_MARGIN * pressure->carried_bps)
        return 0;
    return pressure->carried_bps / assessment->traffic->fabric.links[link].capacity_bps *
           (pressure->has_contenders ? SHARED_LINK_ODDS : 1);
}

static void charge_suspects(struct assessment *assessment, int64_t proofs_from_ns)
{
    struct charge item = {CAUSE_SUSPECT, .is_guess = true, .lost_s = assessment->left_s};
    double worst = 0;

    for (size_t i = 0; i < assessment->pattern->crossing_count; i++)
        worst = fmax(worst, suspicion(assessment, i, proofs_from_ns));
    for (size_t i = 0; worst > 0 && i < assessment->pattern->crossing_count; i++) {
        if (suspicion(assessment, i, proofs_from_ns) < ALIKE * worst)
            continue;
        if (item.links.count == 0)
            item.rate_bps = assessment->breakdown->pressures[i].carried_bps;
        add_link(&item.links, assessment->pattern->crossings[i].link);
    }
    if (item.links.count > 0)
        charge(assessment, item);
}

static void charge_network(struct assessment *assessment)
{
    const double before_s = assessment->left_s;

    charge_bottlenecks(assessment);
    note_proofs(assessment);
    charge(assessment, (struct charge){CAUSE_PACING, .lost_s = assessment->span->held_s -
                                                               (before_s - assessment->left_s)});
    /* A sender that is late for its gate never makes that up. */
    if (assessment->is_limited)
        charge(assessment, (struct charge){CAUSE_LIMIT, .lost_s = assessment->left_s,
                                           .rate_bps = assessment->span->limit_bps});
    if (is_telling(assessment))
        charge_dead_links(assessment);
    assessment->is_guessing = assessment->traffic->fabric.routing == FABRIC_ECMP;
    if (assessment->is_guessing && is_telling(assessment))
        charge_bottlenecks(assessment);
    if (is_telling(assessment))
        charge_suspects(assessment, 0);
    /* Every link has lately done better, so whichever is at fault has only just failed. */
    if (is_telling(assessment))
        charge_suspects(assessment, assessment->span->from_ns);
}

void breakdown_add_span(struct traffic *traffic, struct traffic_pattern *pattern,
                        const struct span *span, struct breakdown *breakdown)
{
    const double took_s = span->late_s + span->busy_s;
    const double solo_s = span->bytes * pattern->solo_s_per_byte;
    const double limited_s =
        span->limit_bps > 0 ? 8 * span->bytes * pattern->host_share / span->limit_bps : 0;

    if (!(solo_s > 0) ||
        !ARRAY_RESERVE(breakdown->pressures, breakdown->pressure_capacity, pattern->crossing_count))
        return;

    struct assessment assessment = {
        .traffic = traffic,
        .pattern = pattern,
        .span = span,
        .breakdown = breakdown,
        .piece_s = span->busy_s / TRAFFIC_PIECES,
        .bytes_per_s = span->bytes / fmax(solo_s, limited_s),
        .left_s = fmax(took_s - solo_s, 0),
        .is_limited = limited_s > solo_s,
    };

    breakdown->visit++;
    breakdown->collectives += span->count;
    breakdown->solo_s += took_s - assessment.left_s;
    charge(&assessment,
           (struct charge){CAUSE_LATE_RANK, .host = span->late_host, .lost_s = span->late_s});
    charge(&assessment,
           (struct charge){CAUSE_LIMIT, .lost_s = limited_s - solo_s, .rate_bps = span->limit_bps});
    charge_network(&assessment);
    charge(&assessment, (struct charge){CAUSE_UNEXPLAINED, .lost_s = assessment.left_s});
}

void breakdown_clear(struct breakdown *breakdown)
{
    free(breakdown->charges);
    free(breakdown->pressures);
    *breakdown = (struct breakdown){0};
}
