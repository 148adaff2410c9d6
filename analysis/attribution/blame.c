#include "analysis/attribution/blame.h"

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
    double rival_bytes[TRAFFIC_PIECES];
    double harm[TRAFFIC_PIECES]; /* what that could have cost, in seconds */
    double carried_bps;          /* by all */
    bool has_rivals;
};

struct trial {
    struct traffic *traffic;
    struct traffic_pattern *pattern;
    const struct span *span;
    struct bill *bill;
    double piece_s;
    double bytes_per_s; /* of the collective, had nothing but a limit slowed it */
    double left_s;      /* lost, and not yet charged */
    bool is_limited;    /* below its solo speed, by an operator */
    bool is_guessing;   /* at hashed paths */
};

static bool is_same_charge(const struct charge *a, const struct charge *b)
{
    return a->rival == b->rival && a->cause == b->cause && a->host == b->host &&
           a->is_guess == b->is_guess && a->links.first[0] == b->links.first[0];
}

static void charge(struct trial *trial, struct charge item)
{
    struct bill *bill = trial->bill;

    item.lost_s = fmin(item.lost_s, trial->left_s);
    if (!(item.lost_s > ROUNDING_S))
        return;
    trial->left_s -= item.lost_s;
    for (size_t i = 0; i < bill->charge_count; i++) {
        struct charge *old = &bill->charges[bill->next_charge % bill->charge_count];

        bill->next_charge = (size_t)(old - bill->charges) + 1;
        if (!is_same_charge(old, &item))
            continue;
        old->lost_s += item.lost_s;
        old->rate_bps += (item.rate_bps - old->rate_bps) * item.lost_s / old->lost_s;
        return;
    }
    if (ARRAY_RESERVE(bill->charges, bill->charge_capacity, bill->charge_count + 1))
        bill->charges[bill->charge_count++] = item;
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
 * A rival is taken to send evenly over each of its spans. But a job is held so that others may go
 * at full speed, and so those are taken to have done. A transfer's spans follow its real rate.
 */
static void watch_rival(const struct trial *trial, struct traffic_pattern *rival)
{
    const struct span *own = trial->span;
    const double length_s = clock_seconds(own->to_ns - own->from_ns);
    const double width_s = length_s / TRAFFIC_PIECES;
    const double duty = own->busy_s / length_s;

    rival->visit = trial->bill->visit;
    rival->is_own = !rival->is_transfer && strcmp(rival->job, trial->pattern->job) == 0 &&
                    strcmp(rival->tenant, trial->pattern->tenant) == 0;
    rival->sent_bytes = 0;
    memset(rival->piece_bytes, 0, sizeof rival->piece_bytes);
    for (size_t i = first_span_after(rival, own->from_ns);
         i < rival->span_count && rival->spans[i].from_ns < own->to_ns; i++) {
        const struct span *span = &rival->spans[i];
        const double from_s = fmax(clock_seconds(span->from_ns - own->from_ns), 0);
        const double to_s = fmin(clock_seconds(span->to_ns - own->from_ns), length_s);
        const double even_rate = span->bytes / clock_seconds(span->to_ns - span->from_ns);
        const double full_rate = fmin(1 / rival->solo_s_per_byte, span->bytes / (to_s - from_s));
        const bool was_let_past = own->held_s > 0 && span->limit_bps == 0 && !rival->is_transfer;
        const double rate = duty * (was_let_past ? fmax(full_rate, even_rate) : even_rate);

        rival->sent_bytes += duty * even_rate * (to_s - from_s);
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            rival->piece_bytes[piece] +=
                rate * fmax(fmin(to_s, (piece + 1) * width_s) - fmax(from_s, piece * width_s), 0);
    }
}

static double share_of(const struct trial *trial, const struct shares *shares)
{
    return trial->is_guessing ? shares->possible : shares->certain;
}

static struct trouble trouble_in(const struct trial *trial, uint32_t link, int piece)
{
    const struct span *span = trial->span;
    const int64_t middle_ns =
        span->from_ns + (span->to_ns - span->from_ns) / TRAFFIC_PIECES / 2 * (2 * piece + 1);
    const struct trouble *found = traffic_trouble_at(&trial->traffic->links[link], middle_ns);
    const double nominal_bps = trial->traffic->fabric.links[link].capacity_bps;
    struct trouble trouble = found ? *found : (struct trouble){0};

    if (trouble.capacity_bps == 0 || trouble.capacity_bps > nominal_bps)
        trouble.capacity_bps = nominal_bps;
    return trouble;
}

/* The time that a piece loses if others take so many bytes of the link, and it has the rest. */
static double harm_of(const struct trial *trial, const struct crossing *crossing,
                      double capacity_bps, double other_bytes)
{
    const double wanted_bytes_per_s = share_of(trial, &crossing->shares) * trial->bytes_per_s;
    const double spare_bytes = (capacity_bps / 8 - wanted_bytes_per_s) * trial->piece_s;

    return wanted_bytes_per_s > 0 ? fmax(other_bytes - spare_bytes, 0) / wanted_bytes_per_s : 0;
}

static struct pressure press(const struct trial *trial, const struct crossing *crossing)
{
    const struct traffic_link *link = &trial->traffic->links[crossing->link];
    double carried_bytes = share_of(trial, &crossing->shares) * trial->span->bytes;
    struct pressure pressure = {0};

    for (size_t i = 0; i < link->use_count; i++) {
        struct traffic_pattern *rival = link->uses[i].pattern;
        const double share = share_of(trial, &link->uses[i].shares);

        if (rival == trial->pattern || share == 0)
            continue;
        if (rival->visit != trial->bill->visit)
            watch_rival(trial, rival);
        if (rival->sent_bytes == 0)
            continue;
        pressure.has_rivals = true;
        carried_bytes += share * rival->sent_bytes;
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            pressure.rival_bytes[piece] += share * rival->piece_bytes[piece];
    }
    for (int piece = 0; (pressure.has_rivals || link->troubles) && piece < TRAFFIC_PIECES;
         piece++) {
        const struct trouble trouble = trouble_in(trial, crossing->link, piece);
        const double outside_bytes = trouble.outside_bps / 8 * trial->piece_s;

        carried_bytes += outside_bytes;
        pressure.harm[piece] = harm_of(trial, crossing, trouble.capacity_bps,
                                       pressure.rival_bytes[piece] + outside_bytes);
    }
    pressure.carried_bps = 8 * carried_bytes / trial->span->busy_s;
    return pressure;
}

static enum cause cause_of(const struct traffic_pattern *rival)
{
    if (rival->is_transfer)
        return CAUSE_TRANSFER;
    return rival->is_own ? CAUSE_OWN : CAUSE_JOB;
}

/* A slow link is charged with what a sound one would have spared. Its users share the rest. */
static void charge_link(struct trial *trial, size_t place, int piece, double lost_s,
                        struct blamed_links links)
{
    const struct crossing *crossing = &trial->pattern->crossings[place];
    const struct traffic_link *link = &trial->traffic->links[crossing->link];
    const struct pressure *pressure = &trial->bill->pressures[place];
    const struct trouble trouble = trouble_in(trial, crossing->link, piece);
    const double nominal_bps = trial->traffic->fabric.links[crossing->link].capacity_bps;
    const double outside_bytes = trouble.outside_bps / 8 * trial->piece_s;
    const double other_bytes = pressure->rival_bytes[piece] + outside_bytes;
    const double users_s =
        lost_s * (harm_of(trial, crossing, nominal_bps, other_bytes) / pressure->harm[piece]);
    const bool is_guess = trial->is_guessing;

    charge(trial, (struct charge){CAUSE_DEGRADED, .links = links, .is_guess = is_guess,
                                  .lost_s = lost_s - users_s, .rate_bps = trouble.capacity_bps});
    if (other_bytes == 0)
        return;
    charge(trial, (struct charge){CAUSE_OUTSIDE, .links = links, .is_guess = is_guess,
                                  .lost_s = users_s * outside_bytes / other_bytes,
                                  .rate_bps = trouble.outside_bps});
    for (size_t i = 0; i < link->use_count; i++) {
        const struct traffic_pattern *rival = link->uses[i].pattern;
        const double bytes = share_of(trial, &link->uses[i].shares) * rival->piece_bytes[piece];

        if (rival == trial->pattern || bytes == 0)
            continue;

        charge(trial,
               (struct charge){cause_of(rival), rival->is_own ? NULL : rival, .links = links,
                               .is_guess = is_guess, .lost_s = users_s * bytes / other_bytes});
    }
}

static void charge_piece(struct trial *trial, int piece, double worst_harm, double lost_s)
{
    struct blamed_links links = {0};
    size_t first = 0;

    for (size_t i = 0; i < trial->pattern->crossing_count; i++) {
        if (trial->bill->pressures[i].harm[piece] < ALIKE * worst_harm)
            continue;
        first = links.count == 0 ? i : first;
        add_link(&links, trial->pattern->crossings[i].link);
    }
    if (links.count > 0)
        charge_link(trial, first, piece, lost_s, links);
}

/* All flows of a collective advance together, so in each piece only its worst link counts. */
static void charge_bottlenecks(struct trial *trial)
{
    double worst[TRAFFIC_PIECES] = {0};
    double sum_s = 0;

    for (size_t i = 0; i < trial->pattern->crossing_count; i++) {
        const struct crossing *crossing = &trial->pattern->crossings[i];
        struct pressure *pressure = &trial->bill->pressures[i];

        if (trial->is_guessing && crossing->shares.possible == crossing->shares.certain) {
            memset(pressure->harm, 0, sizeof pressure->harm);
            continue;
        }
        *pressure = press(trial, crossing);
        for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
            worst[piece] =
                pressure->harm[piece] > worst[piece] ? pressure->harm[piece] : worst[piece];
    }
    for (int piece = 0; piece < TRAFFIC_PIECES; piece++)
        sum_s += fmin(worst[piece], trial->piece_s);

    const double scale = sum_s > trial->left_s ? trial->left_s / sum_s : 1;

    for (int piece = 0; piece < TRAFFIC_PIECES; piece++) {
        if (worst[piece] > 0)
            charge_piece(trial, piece, worst[piece], scale * fmin(worst[piece], trial->piece_s));
    }
}

static void note_proofs(const struct trial *trial)
{
    for (size_t i = 0; i < trial->pattern->crossing_count; i++) {
        struct traffic_link *link = &trial->traffic->links[trial->pattern->crossings[i].link];
        const double carried_bps = trial->bill->pressures[i].carried_bps;

        if (carried_bps < ALIKE * link->proven_bps &&
            trial->span->to_ns - link->proven_ns < PROOF_MEMORY_NS)
            continue;
        link->proven_bps = carried_bps;
        link->proven_ns = trial->span->to_ns;
    }
}

static bool is_telling(const struct trial *trial)
{
    return trial->left_s >= TELLING_PART * trial->span->busy_s &&
           trial->left_s >= TELLING_S * trial->span->count;
}

/* Its flows have moved to other paths, at a cost that cannot be worked out. */
static void charge_dead_links(struct trial *trial)
{
    struct charge item = {CAUSE_DEGRADED, .is_guess = true, .lost_s = trial->left_s};

    for (size_t i = 0; i < trial->pattern->crossing_count; i++) {
        const uint32_t link = trial->pattern->crossings[i].link;

        if (trouble_in(trial, link, TRAFFIC_PIECES / 2).is_down)
            add_link(&item.links, link);
    }
    if (item.links.count > 0)
        charge(trial, item);
}

/* The fuller a link was, the less it need have lost to be the cause. */
static double suspicion(const struct trial *trial, size_t place, int64_t proofs_from_ns)
{
    const uint32_t link = trial->pattern->crossings[place].link;
    const struct traffic_link *record = &trial->traffic->links[link];
    const struct pressure *pressure = &trial->bill->pressures[place];

    if (record->proven_ns > proofs_from_ns &&
        record->proven_bps > PROOF_MARGIN * pressure->carried_bps)
        return 0;
    return pressure->carried_bps / trial->traffic->fabric.links[link].capacity_bps *
           (pressure->has_rivals ? SHARED_LINK_ODDS : 1);
}

static void charge_suspects(struct trial *trial, int64_t proofs_from_ns)
{
    struct charge item = {CAUSE_SUSPECT, .is_guess = true, .lost_s = trial->left_s};
    double worst = 0;

    for (size_t i = 0; i < trial->pattern->crossing_count; i++)
        worst = fmax(worst, suspicion(trial, i, proofs_from_ns));
    for (size_t i = 0; worst > 0 && i < trial->pattern->crossing_count; i++) {
        if (suspicion(trial, i, proofs_from_ns) < ALIKE * worst)
            continue;
        if (item.links.count == 0)
            item.rate_bps = trial->bill->pressures[i].carried_bps;
        add_link(&item.links, trial->pattern->crossings[i].link);
    }
    if (item.links.count > 0)
        charge(trial, item);
}

static void charge_network(struct trial *trial)
{
    const double before_s = trial->left_s;

    charge_bottlenecks(trial);
    note_proofs(trial);
    charge(trial, (struct charge){CAUSE_PACING,
                                  .lost_s = trial->span->held_s - (before_s - trial->left_s)});
    /* A sender that is late for its gate never makes that up. */
    if (trial->is_limited)
        charge(trial, (struct charge){CAUSE_LIMIT, .lost_s = trial->left_s,
                                      .rate_bps = trial->span->limit_bps});
    if (is_telling(trial))
        charge_dead_links(trial);
    trial->is_guessing = trial->pattern->has_hashed_paths;
    if (trial->is_guessing && is_telling(trial))
        charge_bottlenecks(trial);
    if (is_telling(trial))
        charge_suspects(trial, 0);
    /* Every link has lately done better, so whichever is at fault has only just failed. */
    if (is_telling(trial))
        charge_suspects(trial, trial->span->from_ns);
}

void blame_span(struct traffic *traffic, struct traffic_pattern *pattern, const struct span *span,
                struct bill *bill)
{
    const double took_s = span->late_s + span->busy_s;
    const double solo_s = span->bytes * pattern->solo_s_per_byte;
    const double limited_s =
        span->limit_bps > 0 ? 8 * span->bytes * pattern->host_share / span->limit_bps : 0;

    if (!(solo_s > 0) ||
        !ARRAY_RESERVE(bill->pressures, bill->pressure_capacity, pattern->crossing_count))
        return;

    struct trial trial = {
        .traffic = traffic,
        .pattern = pattern,
        .span = span,
        .bill = bill,
        .piece_s = span->busy_s / TRAFFIC_PIECES,
        .bytes_per_s = span->bytes / fmax(solo_s, limited_s),
        .left_s = fmax(took_s - solo_s, 0),
        .is_limited = limited_s > solo_s,
    };

    bill->visit++;
    bill->collectives += span->count;
    bill->solo_s += took_s - trial.left_s;
    charge(&trial,
           (struct charge){CAUSE_LATE_RANK, .host = span->late_host, .lost_s = span->late_s});
    charge(&trial,
           (struct charge){CAUSE_LIMIT, .lost_s = limited_s - solo_s, .rate_bps = span->limit_bps});
    charge_network(&trial);
    charge(&trial, (struct charge){CAUSE_UNEXPLAINED, .lost_s = trial.left_s});
}

void bill_clear(struct bill *bill)
{
    free(bill->charges);
    free(bill->pressures);
    *bill = (struct bill){0};
}
