#include "agent/process.h"

/* Events of an agent's predecessor, or of a freeze, are history. They are given this age. */
#define MAX_EVENT_AGE_NS (10 * SECOND_NS)

/* Beyond any NIC, and small enough to calculate with. */
#define MAX_NIC_BPS UINT64_C(100000000000000)

/* As many as NCCL fuses. */
#define MAX_FUSED_PORTS 8

struct process *process_create(struct page *page, const char *tenant, struct error *error)
{
    struct process *process = calloc(1, sizeof *process);
    char job[NAME_BYTES];

    memcpy(job, page->job, sizeof job);
    if (process && name_is_valid(job)) {
        process->page = page;
        process->workers.page = page;
        name_copy(process->key.job, job);
        name_copy(process->key.tenant, tenant);
        return process;
    }
    error_format(error, process ? "its page names no valid job" : "out of memory");
    free(process);
    return NULL;
}

void membership_remove(struct membership *membership, struct member *member)
{
    fair_table_remove(&membership->shares, &member->share);
    map_remove(&membership->members, &member->key, sizeof member->key);
    member_destroy(member);
}

static struct member *find_member(struct membership *membership, const struct member_key *key,
                                  enum stream_kind kind, uint32_t size)
{
    struct member *member = map_get(&membership->members, key, sizeof *key);

    if (member)
        return member->kind == kind && member->size == size ? member : NULL;
    if (!fair_table_has_room(&membership->shares, key->tenant, 1))
        return NULL;
    member = member_create(key, ++membership->last_member_id, kind, size);
    if (!member || (fair_table_add(&membership->shares, key->tenant, &member->share, member, 1) &&
                    map_put(&membership->members, key, sizeof *key, member)))
        return member;
    membership_remove(membership, member);
    return NULL;
}

static struct rank *join_communicator(const struct member_key *key, struct page_slot *slot,
                                      struct membership *membership)
{
    const uint32_t number = load_relaxed(&slot->rank);
    const uint32_t size = load_relaxed(&slot->size);
    struct member *member = number < size && size <= MESSAGE_MAX_RANKS
                                ? find_member(membership, key, STREAM_COLLECTIVES, size)
                                : NULL;

    return member ? member_join(member, slot, number) : NULL;
}

static struct rank *begin_transfer(const struct member_key *key, struct page_slot *slot,
                                   struct membership *membership, int64_t now_ns)
{
    struct member_transfer transfer;
    struct member *member =
        transfer_read(slot, &transfer) ? find_member(membership, key, STREAM_TRANSFER, 0) : NULL;

    if (!member)
        return NULL;
    member->transfer = transfer;
    member->moved_ns = now_ns;
    return member_join(member, slot, 0);
}

/* NULL where the slot makes no sense. */
static struct rank *open_rank(struct process *process, struct page_slot *slot,
                              struct membership *membership, int64_t now_ns)
{
    const uint32_t kind = load_relaxed(&slot->kind);
    struct member_key key = process->key;
    struct rank *rank = NULL;

    key.stream_id = load_relaxed(&slot->stream_id);
    if (kind == STREAM_COLLECTIVES)
        rank = join_communicator(&key, slot, membership);
    else if (kind == STREAM_TRANSFER)
        rank = begin_transfer(&key, slot, membership, now_ns);
    if (rank) {
        rank->process = process;
        rank->generation = load_relaxed(&slot->generation);
        rank->tail = load_relaxed(&slot->tail);
    }
    /* A rank that is alone waits for nobody. */
    if (rank && rank->member->size > 1)
        workers_add_rank(&process->workers, rank, &membership->last_worker_id, now_ns);
    return rank;
}

/* The rank uses this one of its page's NICs. */
static void note_speed(const struct rank *rank, uint32_t index, const struct membership *membership)
{
    const struct page_nic *nic = &rank->process->page->nics[index];
    const uint64_t bps = load_relaxed(&nic->speed_bps);
    const double goodput = load_relaxed(&nic->goodput_ppm) / 1e6;

    member_note_nic(rank->member,
                    bps > 0 && bps <= MAX_NIC_BPS ? bps : membership->nics.fastest_bps,
                    goodput >= 0.5 && goodput <= 1 ? goodput : 0);
}

/* Gives the member the NICs that the rank's process has named since we last looked. */
static void read_nics(const struct page *page, struct rank *rank,
                      const struct membership *membership)
{
    const uint64_t receive_nics = load_relaxed(&page->receive_nics);
    /* Pairs with the release after a NIC is written. */
    const uint32_t count = load_acquire(&page->nic_count);
    uint64_t own_receive_nics = 0;

    for (; rank->nic_count < count && rank->nic_count < PAGE_NICS; rank->nic_count++) {
        char name[NAME_BYTES];

        host_nics_name_of_page(&membership->nics, page, rank->nic_count, name);
        rank->nics[rank->nic_count] = member_add_nic(rank->member, name);
    }
    for (uint32_t i = 0; i < rank->nic_count; i++) {
        if (!(receive_nics >> i & 1) || rank->nics[i] == MEMBER_NO_NIC)
            continue;
        own_receive_nics |= UINT64_C(1) << rank->nics[i];
        note_speed(rank, i, membership);
    }
    rank->member->is_redescribed |= own_receive_nics != rank->receive_nics;
    rank->receive_nics = own_receive_nics;
}

static void read_counters(struct rank *rank, struct membership *membership, int64_t now_ns)
{
    const struct page_counters *shared = &rank->slot->counters;
    const struct page_counters *last = &rank->counters;
    const struct page_counters counters = {
        .collectives = load_relaxed(&shared->collectives),
        .collective_bytes = load_relaxed(&shared->collective_bytes),
        .sent_bytes = load_relaxed(&shared->sent_bytes) + load_relaxed(&shared->shared_sent_bytes),
        .held_ns = load_relaxed(&shared->held_ns),
        .unpaced_chunks = load_relaxed(&shared->unpaced_chunks),
        .dropped_events = load_relaxed(&shared->dropped_events),
    };

    if (counters.collectives < last->collectives || counters.sent_bytes < last->sent_bytes ||
        counters.dropped_events < last->dropped_events)
        membership->garbage++;
    else if (counters.dropped_events - last->dropped_events <= UINT32_MAX)
        membership->outbox.dropped_events += counters.dropped_events - last->dropped_events;
    member_note_counters(rank, &counters, now_ns);
}

/*
 * Sends of no collective are a transfer's, or are counted by the plugin in a communicator of one
 * rank, which otherwise would make none.
 */
static void note_untracked_sends(struct process *process, const struct rank *rank,
                                 const struct page_counters *before, int64_t now_ns)
{
    if (rank->member->size <= 1 && (rank->counters.sent_bytes != before->sent_bytes ||
                                    rank->counters.held_ns != before->held_ns))
        process->untracked_sends_until_ns = now_ns + GATE_LEASE_NS;
}

static void append_send(struct sends *sends, struct report_send send)
{
    if (ARRAY_APPEND(sends->items, sends->capacity, sends->count, send))
        sends->share += send.share;
}

/* NCCL stripes a fused device's sends evenly over its ports. */
static bool add_send(struct rank *rank, const struct page_event *ready,
                     const struct page_event *send, struct membership *membership)
{
    const int port_count = __builtin_popcountll(send->nics);
    const double share = (double)send->bytes / (double)ready->bytes;
    struct report_send own = {send->peer, send->channel, 0, true, share, 0};

    if (ready->type != PAGE_READY || send->peer >= rank->member->size ||
        port_count > MAX_FUSED_PORTS || share > MESSAGE_MAX_SHARE)
        return false;
    if (port_count == 0)
        append_send(&membership->scratch, own);
    for (uint64_t nics = send->nics; nics != 0; nics &= nics - 1) {
        const uint32_t index = (uint32_t)__builtin_ctzll(nics);

        if (index >= rank->nic_count)
            read_nics(rank->process->page, rank, membership);
        own.is_nic_unknown = index >= rank->nic_count || rank->nics[index] == MEMBER_NO_NIC;
        own.nic = own.is_nic_unknown ? 0 : rank->nics[index];
        own.share = share / port_count;
        own.connection =
            page_connections_find(&rank->process->connections, send->connection, index);
        append_send(&membership->scratch, own);
        note_speed(rank, index, membership);
    }
    return true;
}

/* Passes on a READY whose SENDs have all been read, if there is one. */
static void conclude(struct rank *rank, struct page_event *ready, struct membership *membership)
{
    if (ready->type == PAGE_READY)
        member_note_ready(rank, ready, &membership->scratch, &membership->outbox);
    ready->type = 0;
    membership->scratch.count = 0;
    membership->scratch.share = 0;
}

/* False for garbage. */
static bool take_event(struct rank *rank, const struct page_event *event, struct page_event *ready,
                       struct membership *membership)
{
    if (event->type == PAGE_SEND)
        return add_send(rank, ready, event, membership);
    conclude(rank, ready, membership);
    if (event->type == PAGE_DONE)
        member_note_done(rank, event, &membership->outbox);
    else if (event->bytes > 0 && event->bytes <= MESSAGE_MAX_BYTES)
        *ready = *event;
    else
        return false;
    return true;
}

static void read_events(struct rank *rank, struct membership *membership, int64_t now_ns)
{
    struct page_event ready = {0};

    /* What was in the ring, and the rest of a group that was published meanwhile. */
    for (int i = 0; i < 2 * PAGE_EVENTS; i++) {
        struct page_event event;
        const enum page_read read = page_read(rank->slot, &rank->tail, &event);

        if (read == PAGE_READ_EMPTY)
            break;
        if (read == PAGE_READ_EVENT && event.type != PAGE_SEND)
            event.time_ns =
                clock_earlier(clock_later(event.time_ns, now_ns - MAX_EVENT_AGE_NS), now_ns);
        if (read == PAGE_READ_GARBAGE || !take_event(rank, &event, &ready, membership))
            membership->garbage++;
    }
    conclude(rank, &ready, membership);
}

static void close_rank(struct process *process, uint32_t index, struct membership *membership,
                       int64_t now_ns)
{
    struct page_slot *slot = &process->page->slots[index];
    const bool is_closed = load_relaxed(&slot->state) != PAGE_SLOT_OPEN ||
                           load_relaxed(&slot->generation) != process->ranks[index]->generation;

    gate_open(&slot->gate);
    workers_remove_rank(process->ranks[index], is_closed, &membership->outbox, now_ns);
    member_leave(process->ranks[index], &membership->outbox, now_ns);
    process->ranks[index] = NULL;
}

static void read_slot(struct process *process, uint32_t index, struct membership *membership,
                      int64_t now_ns)
{
    struct page_slot *slot = &process->page->slots[index];
    /* Pairs with the releases that open and close a slot. */
    uint32_t state = load_acquire(&slot->state);
    const bool is_used = state == PAGE_SLOT_OPEN || state == PAGE_SLOT_CLOSED;
    struct rank **rank = &process->ranks[index];

    if (*rank && (!is_used || (*rank)->generation != load_relaxed(&slot->generation)))
        close_rank(process, index, membership, now_ns);
    if (!*rank && is_used)
        *rank = open_rank(process, slot, membership, now_ns);

    const bool is_spoiled = !*rank && state != PAGE_SLOT_FREE;

    membership->garbage += is_spoiled && !process->is_spoiled[index];
    process->is_spoiled[index] = is_spoiled;
    if (!*rank)
        return;

    const struct page_counters before = (*rank)->counters;

    read_counters(*rank, membership, now_ns);
    note_untracked_sends(process, *rank, &before, now_ns);
    if ((*rank)->member->kind == STREAM_COLLECTIVES) {
        read_nics(process->page, *rank, membership);
        read_events(*rank, membership, now_ns);
    }
    if (state == PAGE_SLOT_CLOSED) {
        close_rank(process, index, membership, now_ns);
        /* Fails, as it should, if the process has not waited for us and is using the slot again. */
        compare_and_swap(&slot->state, &state, PAGE_SLOT_FREE);
    }
}

void process_read(struct process *process, struct membership *membership, int64_t now_ns)
{
    const uint32_t slot_count = load_relaxed(&process->page->slot_count);

    page_connections_read(&process->connections, process->page, &membership->nics,
                          membership->tracker);
    if (slot_count > process->slot_count)
        process->slot_count = slot_count < PAGE_SLOTS ? slot_count : PAGE_SLOTS;
    for (uint32_t i = 0; i < process->slot_count; i++)
        read_slot(process, i, membership, now_ns);
}

void process_destroy(struct process *process, struct membership *membership, int64_t now_ns)
{
    process_read(process, membership, now_ns);
    if (process->has_ended)
        workers_report_gone(&process->workers, &membership->outbox, now_ns);
    for (uint32_t i = 0; i < process->slot_count; i++) {
        if (process->ranks[i])
            close_rank(process, i, membership, now_ns);
    }
    page_connections_clear(&process->connections, membership->tracker);
    gate_open(&process->page->limit);
    free(process);
}

double process_planned_bytes(const struct process *process)
{
    double bytes = 0;

    for (uint32_t i = 0; i < process->slot_count; i++) {
        if (process->ranks[i] && process->ranks[i]->is_running)
            bytes += process->ranks[i]->planned_bytes;
    }
    return bytes;
}
