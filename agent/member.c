#include "agent/member.h"

#include <math.h>

/* Shares are estimates. A smaller change than this is not worth a message and a new route. */
#define SHARE_TOLERANCE 0.05

struct member *member_create(const struct member_key *key, uint64_t id, enum stream_kind kind,
                             uint32_t size)
{
    struct member *member = calloc(1, sizeof *member);

    if (!member)
        return NULL;
    member->key = *key;
    member->id = id;
    member->kind = kind;
    member->size = size;
    member->collective.state = REPORT_DONE;
    return member;
}

static void free_patterns(struct sends patterns[COLLECTIVE_KINDS])
{
    for (int kind = 0; kind < COLLECTIVE_KINDS; kind++)
        free(patterns[kind].items);
}

void member_destroy(struct member *member)
{
    free_patterns(member->patterns);
    for (size_t i = 0; i < member->nic_count; i++)
        free((char *)member->nics[i].name);
    free(member->nics);
    free(member->numbers);
    free(member);
}

static bool is_delegated(const struct member *member)
{
    const enum collective_kind kind = member->collective.kind;

    /* In the other kinds, the reporter may have little or nothing to send. */
    return member->order.reporting == REPORTING_DELEGATED &&
           (kind == COLLECTIVE_ALLREDUCE || kind == COLLECTIVE_ALLGATHER ||
            kind == COLLECTIVE_REDUCESCATTER);
}

static void tell(struct member *member, enum report_state state, struct outbox *outbox,
                 int64_t time_ns)
{
    member->collective.state = state;
    if (state == REPORT_DONE ? !member->is_told : is_delegated(member))
        return;
    member->is_told = state != REPORT_DONE;
    member->told_ns = time_ns;
    outbox_add_event(outbox, &member->collective, time_ns, member->event_count++);
}

static void finish_if_idle(struct member *member, struct outbox *outbox, int64_t time_ns)
{
    for (const struct rank *rank = member->ranks; rank; rank = rank->next) {
        if (rank->is_running && rank->sequence == member->sequence)
            return;
    }
    if (member->collective.state == REPORT_DONE)
        return;
    gap_predictor_note_done(&member->gap_predictor, time_ns);
    tell(member, REPORT_DONE, outbox, time_ns);
}

struct rank *member_join(struct member *member, struct page_slot *slot, uint32_t number)
{
    struct rank *rank = calloc(1, sizeof *rank);

    if (!rank)
        return NULL;
    rank->member = member;
    rank->next = member->ranks;
    rank->slot = slot;
    rank->number = number;
    member->ranks = rank;
    member->is_redescribed = true;
    return rank;
}

static void add_counters(struct report_totals *totals, const struct page_counters *counters)
{
    report_merge_totals(totals,
                        &(struct report_totals){.collectives = counters->collectives,
                                                .collective_bytes = counters->collective_bytes,
                                                .sent_bytes = counters->sent_bytes,
                                                .held_ns = counters->held_ns,
                                                .unpaced_chunks = counters->unpaced_chunks});
}

void member_leave(struct rank *rank, struct outbox *outbox, int64_t now_ns)
{
    struct member *member = rank->member;
    struct rank **link = &member->ranks;

    while (*link != rank)
        link = &(*link)->next;
    *link = rank->next;
    add_counters(&member->departed, &rank->counters);
    member->is_redescribed = true;
    member->is_recounted = true;
    finish_if_idle(member, outbox, now_ns);
    free_patterns(rank->patterns);
    free(rank);
}

uint8_t member_add_nic(struct member *member, const char *name)
{
    char *copy;

    for (size_t i = 0; i < member->nic_count; i++) {
        if (strcmp(member->nics[i].name, name) == 0)
            return (uint8_t)i;
    }
    if (!*name || member->nic_count == MESSAGE_MAX_NICS ||
        !ARRAY_RESERVE(member->nics, member->nic_capacity, member->nic_count + 1) ||
        !(copy = strdup(name)))
        return MEMBER_NO_NIC;
    member->nics[member->nic_count] = (struct report_nic){.name = copy};
    member->is_redescribed = true;
    return (uint8_t)member->nic_count++;
}

/* Keeps the most hopeful figures, so that ranks which disagree do not make them flicker. */
void member_note_nic(struct member *member, uint64_t nic_bps, double goodput)
{
    member->is_redescribed |= nic_bps > member->nic_bps || goodput > member->goodput;
    if (nic_bps > member->nic_bps)
        member->nic_bps = nic_bps;
    member->goodput = fmax(member->goodput, goodput);
}

void member_note_counters(struct rank *rank, const struct page_counters *counters, int64_t now_ns)
{
    if (counters->sent_bytes != rank->counters.sent_bytes)
        rank->member->moved_ns = now_ns;
    rank->member->is_recounted |= memcmp(counters, &rank->counters, sizeof *counters) != 0;
    rank->counters = *counters;
}

static bool are_alike(const struct sends *a, const struct sends *b)
{
    if (a->count != b->count || a->bypass != b->bypass)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct report_send *send = &a->items[i];
        const struct report_send *other = &b->items[i];

        if (send->peer != other->peer || send->channel != other->channel ||
            send->nic != other->nic || send->connection != other->connection ||
            send->is_nic_unknown != other->is_nic_unknown ||
            fabs(send->share - other->share) > SHARE_TOLERANCE * send->share)
            return false;
    }
    return true;
}

static void append_sends(struct sends *to, const struct sends *from)
{
    to->bypass = from->bypass != BYPASS_NONE ? from->bypass : to->bypass;
    if (from->count == 0 || !ARRAY_RESERVE(to->items, to->capacity, to->count + from->count))
        return;
    memcpy(to->items + to->count, from->items, from->count * sizeof *from->items);
    to->count += from->count;
    to->share += from->share;
}

static uint32_t count_nics(const struct sends *sends)
{
    uint64_t nics = 0;

    for (size_t i = 0; i < sends->count; i++)
        nics |= UINT64_C(1) << sends->items[i].nic;
    return (uint32_t)__builtin_popcountll(nics);
}

static void replace_pattern(struct rank *rank, enum collective_kind kind, const struct sends *sends)
{
    struct member *member = rank->member;
    struct sends *own = &rank->patterns[kind];
    struct sends *merged = &member->patterns[kind];

    *own = (struct sends){.items = own->items, .capacity = own->capacity};
    append_sends(own, sends);
    *merged = (struct sends){.items = merged->items, .capacity = merged->capacity};
    for (const struct rank *each = member->ranks; each; each = each->next)
        append_sends(merged, &each->patterns[kind]);
    member->is_repatterned[kind] = true;
    if (!collective_is_p2p(kind) && count_nics(merged) > member->ring_nic_count)
        member->ring_nic_count = count_nics(merged);
}

/* The place of a collective that another of its ranks has begun, or this one; else 0. */
static uint64_t find_sequence(const struct rank *rank, const struct page_event *ready)
{
    const struct member *member = rank->member;
    const bool is_in_sendrecv = member->collective.kind == COLLECTIVE_SENDRECV;

    /* Ranks' sends have no id in common. Those that overlap in time are one. */
    if (ready->kind == COLLECTIVE_SENDRECV)
        return is_in_sendrecv && member->collective.state != REPORT_DONE ? member->sequence : 0;

    const uint64_t sequence =
        recent_find(&member->recent, ready->id, rank->sequence, member->sequence);

    return is_in_sendrecv && sequence == member->sequence ? 0 : sequence;
}

static uint64_t begin(struct member *member, const struct page_event *ready)
{
    member->collective = (struct report_event){.member = member->id,
                                               .state = REPORT_DONE,
                                               .kind = ready->kind,
                                               .id = ready->id,
                                               .bytes = ready->bytes};
    recent_put(&member->recent, ++member->sequence, ready->id);
    return member->sequence;
}

static int compare_sends(const void *first, const void *second)
{
    const struct report_send *a = first;
    const struct report_send *b = second;

    if (a->peer != b->peer)
        return a->peer < b->peer ? -1 : 1;
    return a->channel != b->channel ? (int)a->channel - (int)b->channel : (int)a->nic - (int)b->nic;
}

/* Ranks' buffers may differ in size, and their shares can be added only if they are of one. */
static void normalise(struct sends *sends, double scale)
{
    sends->share = 0;
    for (size_t i = 0; i < sends->count; i++) {
        sends->items[i].share = fmin(sends->items[i].share * scale, MESSAGE_MAX_SHARE);
        sends->share += sends->items[i].share;
    }
    if (sends->count > 1)
        qsort(sends->items, sends->count, sizeof *sends->items, compare_sends);
}

void member_note_ready(struct rank *rank, const struct page_event *ready, struct sends *sends,
                       struct outbox *outbox)
{
    struct member *member = rank->member;
    const struct sends *pattern = &rank->patterns[ready->kind];
    const uint64_t known_sequence = find_sequence(rank, ready);

    if (known_sequence == 0 || known_sequence != rank->sequence || ready->id != rank->collective.id)
        rank->sent_before_bytes = rank->counters.sent_bytes;
    rank->is_running = true;
    rank->collective = *ready;
    rank->sequence = known_sequence ? known_sequence : begin(member, ready);
    member->moved_ns = clock_later(member->moved_ns, ready->time_ns);
    if (rank->sequence != member->sequence)
        return;
    sends->bypass = ready->bypass;
    normalise(sends, (double)ready->bytes / (double)member->collective.bytes);
    /* What it did last time is a better forecast than a part of what it does now. */
    if (!are_alike(pattern, sends) && !(ready->is_partial && pattern->count > 0))
        replace_pattern(rank, ready->kind, sends);
    rank->planned_bytes = pattern->share * (double)member->collective.bytes;
    if (member->collective.state != REPORT_DONE)
        return;
    gap_predictor_note_ready(&member->gap_predictor, ready->time_ns);
    tell(member, REPORT_RUNNING, outbox, ready->time_ns);
}

void member_note_done(struct rank *rank, const struct page_event *done, struct outbox *outbox)
{
    if (done->id != rank->collective.id)
        return;
    rank->is_running = false;
    finish_if_idle(rank->member, outbox, done->time_ns);
}

/*
 * A rank may be in a collective of its own while another begins and ends a later one. Unless that
 * is told again, the scheduler takes the member for idle, and leaves the rank at the standing rate.
 */
static void resume_overtaken(struct member *member, struct outbox *outbox, int64_t now_ns)
{
    const struct rank *first = member->ranks;

    while (first && !first->is_running)
        first = first->next;
    if (!first || member->collective.state != REPORT_DONE)
        return;

    const uint64_t overtaken = first->sequence;
    const uint64_t sequence = begin(member, &first->collective);

    for (struct rank *rank = member->ranks; rank; rank = rank->next)
        rank->sequence = rank->sequence == overtaken ? sequence : rank->sequence;
    tell(member, REPORT_RUNNING, outbox, now_ns);
}

static double progress(const struct member *member)
{
    double sent_bytes = 0;
    double planned_bytes = 0;

    for (const struct rank *rank = member->ranks; rank; rank = rank->next) {
        if (rank->sequence != member->sequence)
            continue;
        sent_bytes += fmin((double)(rank->counters.sent_bytes - rank->sent_before_bytes),
                           rank->planned_bytes);
        planned_bytes += rank->planned_bytes;
    }
    return planned_bytes > 0 ? sent_bytes / planned_bytes : 0;
}

static bool has_stalled(const struct member *member, int64_t now_ns)
{
    return now_ns - member->moved_ns > MEMBER_STALL_NS;
}

static void report_progress(struct member *member, bool is_snapshot, struct outbox *outbox,
                            int64_t now_ns)
{
    const bool is_stalled = has_stalled(member, now_ns);
    const enum report_state state = is_stalled ? REPORT_STALLED : REPORT_RUNNING;
    const bool is_due = !is_stalled && now_ns - member->told_ns >= REPORT_PROGRESS_NS;

    if (is_snapshot || is_due || state != member->collective.state) {
        member->collective.progress = progress(member);
        tell(member, state, outbox, now_ns);
    }
}

static void describe(struct member *member, struct outbox *outbox)
{
    size_t count = 0;

    for (const struct rank *rank = member->ranks; rank; rank = rank->next) {
        if (rank->number < member->size &&
            ARRAY_RESERVE(member->numbers, member->number_capacity, count + 1))
            member->numbers[count++] = (struct report_rank){rank->number, rank->receive_nics};
    }
    OUTBOX_ADD(outbox, members,
               (struct report_member){
                   .member = member->id,
                   .job = member->key.job,
                   .tenant = member->key.tenant,
                   .stream_id = member->key.stream_id,
                   .size = member->size,
                   .nic_bps = member->nic_bps,
                   .goodput = member->goodput > 0 ? member->goodput : 1,
                   .ranks = member->numbers,
                   .rank_count = count,
                   .nics = member->nics,
                   .nic_count = member->nic_count,
                   .kind = member->kind,
               });
}

static void count(const struct member *member, struct outbox *outbox)
{
    struct report_totals totals = member->departed;

    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        add_counters(&totals, &rank->counters);
    totals.member = member->id;
    totals.left = !member->ranks;
    OUTBOX_ADD(outbox, totals, totals);
}

bool member_has_news(const struct member *member)
{
    return member->is_redescribed ||
           memchr(member->is_repatterned, true, sizeof member->is_repatterned) ||
           (member->is_recounted && member->order.reporting == REPORTING_FULL);
}

static bool is_paced(const struct member *member)
{
    return member->order.rate_bps != GATE_FREE || member->order.standing_bps != GATE_FREE;
}

int64_t member_busy_ns(const struct member *member, int64_t time_ns)
{
    if (member->kind == STREAM_TRANSFER)
        return !member->transfer.is_stalled || is_paced(member) ? time_ns : NEVER_NS;
    if (member->collective.state == REPORT_RUNNING && member->order.reporting == REPORTING_FULL)
        return time_ns;
    if (!is_paced(member))
        return NEVER_NS;
    return member->collective.state == REPORT_DONE
               ? gap_predictor_next_ns(&member->gap_predictor, time_ns)
               : time_ns;
}

static void report_collectives(struct member *member, bool is_snapshot, struct outbox *outbox,
                               int64_t now_ns)
{
    /* Only now, when all of the pages have been read, is a rank that seems to run sure to. */
    resume_overtaken(member, outbox, now_ns);

    for (uint32_t kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        const struct sends *sends = &member->patterns[kind];

        if (member->is_repatterned[kind] || (is_snapshot && sends->count > 0))
            OUTBOX_ADD(outbox, patterns,
                       (struct report_pattern){member->id, kind, sends->items, sends->count,
                                               sends->bypass});
        member->is_repatterned[kind] = false;
    }
    if (is_snapshot && member->policy_snapshot.member)
        OUTBOX_ADD(outbox, policy_snapshots, member->policy_snapshot);
    if (member->collective.state != REPORT_DONE &&
        (is_snapshot || member->order.reporting == REPORTING_FULL))
        report_progress(member, is_snapshot, outbox, now_ns);
}

static void report_transfer(struct member *member, bool is_snapshot, struct outbox *outbox,
                            int64_t now_ns)
{
    const bool is_stalled = has_stalled(member, now_ns);

    if (!member->ranks || !(is_snapshot || transfer_is_due(&member->transfer, is_stalled, now_ns)))
        return;
    OUTBOX_ADD(
        outbox, transfers,
        transfer_report(&member->transfer, member->id, member->ranks->slot, is_stalled, now_ns));
}

void member_report(struct member *member, bool is_snapshot, struct outbox *outbox, int64_t now_ns)
{
    if (is_snapshot || member->is_redescribed)
        describe(member, outbox);
    if (member->kind == STREAM_TRANSFER)
        report_transfer(member, is_snapshot, outbox, now_ns);
    else
        report_collectives(member, is_snapshot, outbox, now_ns);
    if (is_snapshot || member->is_recounted)
        count(member, outbox);
    member->is_redescribed = false;
    member->is_recounted = false;
    member->event_count = 0;
    member->wanted_details = 0;
    member->wanted_launches = 0;
}

uint64_t member_part_bps(uint64_t rate_bps, double fraction)
{
    return (uint64_t)ceil(fmin((double)rate_bps, (double)INT64_MAX) * fraction);
}

void member_apply_order(const struct member *member, int64_t expiry_ns)
{
    const struct member_order *order = &member->order;
    const uint32_t kind = member->collective.kind;
    const double share = member->patterns[kind].share;
    /* An order for a collective that has yet to come here is for those on the way to it too. */
    const uint64_t sequence = recent_find(&member->recent, order->collective, 1, member->sequence);

    for (const struct rank *rank = member->ranks; rank; rank = rank->next) {
        /* A rank that is not known to send gets a part of nothing, which is GATE_FREE. */
        const double part = share > 0 ? fmin(rank->patterns[kind].share / share, 1) : 0;
        const double fraction = member->kind == STREAM_TRANSFER ? 1 : part;
        const bool is_covered = rank->is_running && (sequence == 0 || rank->sequence <= sequence);

        if (!is_paced(member))
            gate_open(&rank->slot->gate);
        else
            gate_order(&rank->slot->gate,
                       &(struct gate){expiry_ns,
                                      is_covered ? rank->collective.id : order->collective,
                                      member_part_bps(order->rate_bps, fraction),
                                      member_part_bps(order->standing_bps, fraction)});
    }
}

void member_note_orders(const struct member *member, const struct orders *orders)
{
    if (!transfer_is_answered(&member->transfer, orders))
        return;
    /* Orders the gates before the process's first look at them. */
    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        store_release(&rank->slot->answered_generation, rank->generation);
}

void member_set_small_bytes(const struct member *member, uint64_t bytes_in_flight)
{
    const uint64_t bytes =
        member->ring_nic_count > 1 ? page_small_bytes(bytes_in_flight, member->ring_nic_count) : 0;

    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        store_relaxed(&rank->slot->small_bytes, bytes);
}
