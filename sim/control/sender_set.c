#include "sim/control/sender_set.h"

/*
 * Each host rounds its part of one order in its own way. Limits are rounded up to this, or the
 * network would be solved afresh as each host hears of the same order.
 */
#define LIMIT_STEP 0x1p-16

/*
 * For so long a sender may be held more than the others without slowing them. NCCL's buffers cover
 * for it meanwhile, and its bucket then lets it catch up.
 */
#define SLACK_NS BUCKET_BURST_NS

/* About what a chunk takes. The end of a send is not looked for more closely. */
#define CHUNK_S 10e-6

static struct event_queue *events_of(const struct sender_set *set)
{
    return set->controlled->control->events;
}

static void review_by(struct sender_set *set, int64_t at_ns)
{
    if (set->review.timer.place == 0 || at_ns < set->review.timer.at_ns)
        event_queue_set(events_of(set), &set->review, at_ns);
}

static double read_gate(const struct sender *sender)
{
    struct sender_set *set = sender->set;
    struct page_slot *slot = sender->slot;
    const int64_t now_ns = events_of(set)->now_ns;
    const int64_t clock_ns = site_client_now_ns(sender->client);

    if (now_ns < set->answer_by_ns && slot->answered_generation != slot->generation) {
        review_by(set, set->answer_by_ns);
        return 0;
    }

    const uint64_t rate_bps = gate_rate_bps(&slot->gate, set->id, clock_ns);
    const double solo_bps = 8 * sender->planned_bytes / set->controlled->total_s;

    if (rate_bps == GATE_FREE)
        return ORDER_FREE;
    review_by(set, now_ns + slot->gate.expiry_ns - clock_ns);
    return ceil((double)rate_bps / solo_bps / LIMIT_STEP) * LIMIT_STEP;
}

/* The limit that most senders have. With no such limit, it is that of any one of them. */
static double usual_limit(const struct sender_set *set)
{
    double limit = ORDER_FREE;
    size_t lead = 0;

    for (const struct sender *sender = set->reported; sender; sender = sender->next_reported) {
        if (lead == 0)
            limit = sender->limit;
        lead = sender->limit == limit ? lead + 1 : lead - 1;
    }
    return limit;
}

static double agree_on_limit(struct sender_set *set)
{
    const int64_t now_ns = events_of(set)->now_ns;
    const double usual = usual_limit(set);
    double limit = usual;

    for (struct sender *sender = set->reported; sender; sender = sender->next_reported) {
        if (sender->limit >= usual)
            sender->binds_ns = NEVER_NS;
        else if (sender->binds_ns == NEVER_NS)
            sender->binds_ns = now_ns + SLACK_NS;
        if (sender->binds_ns > now_ns)
            review_by(set, sender->binds_ns);
        else if (sender->limit < limit)
            limit = sender->limit;
    }
    return limit;
}

static double unsent_bytes(const struct sender *sender)
{
    return sender->planned_bytes - sender->sent_bytes;
}

/* What its gate and its NIC allow a sender of send/recv, in bytes a second. */
static double own_rate(const struct sender *sender)
{
    const double nic_rate = (double)sender->client->page->nics->speed_bps / 8;
    const double solo_rate = sender->planned_bytes / sender->set->controlled->total_s;

    return unsent_bytes(sender) > 0 ? fmin(sender->limit * solo_rate, fmax(nic_rate, solo_rate))
                                    : 0;
}

/* Credits the senders with what the network has moved since the last call. */
static void advance(struct sender_set *set)
{
    const double part_done = control_part_done(set->controlled);
    const double moved_bytes = (part_done - set->part_done) * set->planned_bytes;
    double rate = 0;

    if (set->kind != COLLECTIVE_SENDRECV || part_done <= set->part_done)
        return;
    set->part_done = part_done;
    for (const struct sender *each = set->reported; each; each = each->next_reported)
        rate += own_rate(each);
    for (struct sender *each = set->reported; each && rate > 0; each = each->next_reported)
        each->sent_bytes += fmin(moved_bytes * own_rate(each) / rate, unsent_bytes(each));
}

/* The hosts of a send/recv do not wait for each other, and each has orders of its own. */
static double add_limits(struct sender_set *set)
{
    const double solo_rate = set->planned_bytes / set->controlled->total_s;
    double rate = 0;

    for (struct sender *each = set->reported; each; each = each->next_reported) {
        rate += own_rate(each);
        if (unsent_bytes(each) <= 0)
            sender_finish(each);
        else
            review_by(set, event_queue_after(events_of(set),
                                             fmax(unsent_bytes(each) / own_rate(each), CHUNK_S)));
    }
    return rate > 0 ? rate / solo_rate : ORDER_FREE;
}

static double combine_limits(struct sender_set *set)
{
    return set->kind == COLLECTIVE_SENDRECV ? add_limits(set) : agree_on_limit(set);
}

static double read_all_gates(struct sender_set *set)
{
    for (struct sender *sender = set->reported; sender; sender = sender->next_reported)
        sender->limit = sender->is_reported ? read_gate(sender) : sender->limit;
    return combine_limits(set);
}

static void put_in_force(const struct sender_set *set, double limit)
{
    network_limit(set->controlled->control->options.network, &set->controlled->transmission, limit);
}

static bool review(void *set, struct error *error)
{
    (void)error;
    advance(set);
    put_in_force(set, read_all_gates(set));
    return true;
}

static void read_gates(const struct site_client *client)
{
    for (struct sender *sender = client->senders; sender; sender = sender->next) {
        const double limit = sender->is_reported ? read_gate(sender) : sender->limit;

        if (limit == sender->limit)
            continue;
        advance(sender->set);
        sender->limit = limit;
        put_in_force(sender->set, combine_limits(sender->set));
    }
}

static void write_counters(const struct site_client *client)
{
    for (const struct sender *sender = client->senders; sender; sender = sender->next) {
        if (sender->planned_bytes == 0)
            continue;
        advance(sender->set);
        sender_count(sender,
                     sender->set->kind == COLLECTIVE_SENDRECV && sender->sent_bytes > 0
                         ? sender->sent_bytes
                         : sender->planned_bytes * control_part_done(sender->set->controlled));
    }
}

const struct client_sync sender_sync = {write_counters, read_gates};

bool sender_set_init(struct sender_set *set, struct controlled *controlled)
{
    set->controlled = controlled;
    return event_queue_add(events_of(set), &set->review, review, set);
}

static void enlist(struct sender *sender)
{
    sender->is_reported = true;
    sender->set->planned_bytes += sender->planned_bytes;
    sender->binds_ns = NEVER_NS;
    sender->next_reported = sender->set->reported;
    sender->set->reported = sender;
}

double sender_set_start(struct sender_set *set, enum collective_kind kind, uint64_t bytes,
                        const struct planned_send *sends, size_t send_count)
{
    set->kind = kind;
    set->id = random_mix(set->id, 0);
    for (size_t first = 0, end = 0; first < send_count; first = end) {
        struct sender *sender = &set->senders[sends[first].rank];

        while (end < send_count && sends[end].rank == sends[first].rank)
            end++;
        sender->set = set;
        if (sender->slot && sender_start(sender, bytes, sends + first, end - first))
            enlist(sender);
    }
    return read_all_gates(set);
}

double sender_set_start_transfer(struct sender_set *set, uint64_t bytes)
{
    struct sender *sender = set->senders;

    set->id = GATE_NO_COLLECTIVE;
    set->answer_by_ns = sender->client->is_connected ? events_of(set)->now_ns + GATE_LEASE_NS : 0;
    sender->set = set;
    sender->planned_bytes = (double)bytes;
    enlist(sender);
    return read_all_gates(set);
}

void sender_set_stop(struct sender_set *set)
{
    for (struct sender *sender = set->senders; sender < set->senders + set->count; sender++) {
        if (sender->planned_bytes > 0)
            sender_count(sender, sender->planned_bytes * control_part_done(set->controlled));
        if (sender->is_reported)
            sender_finish(sender);
        sender->planned_bytes = 0;
        sender->sent_bytes = 0;
    }
    set->reported = NULL;
    set->planned_bytes = 0;
    set->part_done = 0;
    event_queue_set(events_of(set), &set->review, NEVER_NS);
}
