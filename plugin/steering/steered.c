#include "plugin/steering/steered.h"

#include "common/base/units.h"
#include "plugin/client/client.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"

#include <pthread.h>
#include <string.h>

#define ADVICE_WAIT_NS (5 * MILLISECOND_NS)
#define MAX_ADVICE_WAIT_NS (10 * SECOND_NS)

#define MEASURE_NS (50 * MILLISECOND_NS)

/* While chunks come closer together than this, so many go by between two looks at the clock. */
#define BUSY_NS MILLISECOND_NS
#define UNATTENDED_CHUNKS 7

/* After so many moves in a row that failed, it is left where it is. */
#define MAX_FAILURES 8

/* The nth is for the page's nth entry. */
static struct {
    pthread_mutex_t lock;
    uint32_t generation;
    uint32_t count; /* none from here on has been used */
    struct steered items[PAGE_CONNECTIONS];
} all = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    const void *handle;
    uint64_t nics;
} connecting;

void send_meter_post(struct send_meter *meter, size_t bytes)
{
    meter->totals.bytes += bytes;
    if (meter->open_sends++ == 0)
        meter->busy_since_ns = clock_now_ns();
}

void send_meter_complete(struct send_meter *meter)
{
    if (meter->open_sends > 0 && --meter->open_sends == 0)
        meter->totals.busy_ns += clock_now_ns() - meter->busy_since_ns;
}

struct subflow_meter send_meter_read(const struct send_meter *meter)
{
    const int64_t open_ns = meter->open_sends > 0 ? clock_now_ns() - meter->busy_since_ns : 0;

    return (struct subflow_meter){meter->totals.bytes, meter->totals.busy_ns + open_ns};
}

uint64_t steered_number(const struct steered *steered)
{
    return (uint64_t)(steered - all.items) + 1;
}

static void publish(const struct steered *steered)
{
    struct page *page = client_page();

    if (!page)
        return;
    connection_entry_write_state(steered->entry, &steered->state);
    fetch_and_add(&page->connection_changes, 1);
    client_ring();
}

void steered_begin_connect(const void *handle, uint64_t nics)
{
    connecting.handle = handle;
    connecting.nics = nics;
}

const void *steered_connect_handle(void)
{
    return connecting.handle;
}

struct steered *steered_end_connect(const void *sender)
{
    const void *handle = connecting.handle;
    struct steered *first = NULL;

    connecting.handle = NULL;
    if (!sender || !client_page())
        return NULL;
    pthread_mutex_lock(&all.lock);
    for (struct steered *part = all.items; part < all.items + all.count; part++) {
        if (part->owner != handle || !part->calls)
            continue;
        store_relaxed(&part->owner, sender);
        part->next_part = first;
        part->state.next_part = first ? (uint32_t)steered_number(first) : 0;
        if (first)
            publish(part);
        first = part;
    }
    pthread_mutex_unlock(&all.lock);
    return first;
}

/* Its place among the page's, or PAGE_NICS. */
static uint8_t find_nic(const struct page *page, const char *name)
{
    const uint64_t nics = connecting.nics;
    const bool is_fused = (nics & (nics - 1)) != 0;
    uint8_t index = 0;

    while (index < PAGE_NICS &&
           !(nics >> index & 1 &&
             (!is_fused || (name && strncmp(page->nics[index].name, name, NAME_BYTES) == 0))))
        index++;
    return index;
}

static int64_t advice_wait_ns(void)
{
    const char *text = setting_text("TACTUS_ADVICE_WAIT");
    int64_t wait_ns = ADVICE_WAIT_NS;
    struct error error;
    static bool has_warned;

    if (!text || units_parse_time(text, &wait_ns, &error))
        return clock_earlier(wait_ns, MAX_ADVICE_WAIT_NS);
    if (!fetch_and_store(&has_warned, true))
        logger_warn("ignoring TACTUS_ADVICE_WAIT: %s", error.text);
    return ADVICE_WAIT_NS;
}

/* With the lock held. The parts of one connection share one wait. */
static struct steered *claim(struct page *page, int64_t advised_by_ns)
{
    struct steered *unused = NULL;

    for (struct steered *each = all.items; each < all.items + all.count; each++) {
        if (each->owner == connecting.handle)
            advised_by_ns = clock_earlier(advised_by_ns, each->advised_by_ns);
        unused = unused || each->owner ? unused : each;
    }
    if (!unused && all.count == PAGE_CONNECTIONS)
        return NULL;
    if (!unused) {
        unused = &all.items[all.count++];
        store_relaxed(&page->connection_count, all.count);
    }
    *unused = (struct steered){.owner = connecting.handle,
                               .entry = &page->connections[unused - all.items],
                               .state.generation = ++all.generation,
                               .advised_by_ns = advised_by_ns,
                               .is_between = true};
    return unused;
}

struct steered *steered_open(const struct flow_ends *ends, const char *nic, enum mobility mobility,
                             uint16_t subflow_count)
{
    struct page *page = client_page();
    const uint8_t index = page && connecting.handle ? find_nic(page, nic) : PAGE_NICS;
    const int64_t now_ns = clock_now_ns();

    if (index == PAGE_NICS)
        return NULL;

    const int64_t wait_ns = client_check_agent(now_ns) ? advice_wait_ns() : 0;

    pthread_mutex_lock(&all.lock);

    struct steered *steered = claim(page, now_ns + wait_ns);

    pthread_mutex_unlock(&all.lock);
    if (!steered)
        return NULL;
    steered->state.ends = *ends;
    steered->state.nic = index;
    steered->state.mobility = (uint8_t)mobility;
    steered->state.is_connecting = true;
    steered->state.subflows.count = subflow_count;
    publish(steered);
    return steered;
}

/* Returns whether a new one has come for this connection, in its present state. */
static bool read_move(struct steered *steered)
{
    struct connection_move move;

    if (!connection_entry_read_move(steered->entry, &steered->move_sequence, &move) ||
        move.generation != steered->state.generation ||
        move.is_for_connecting != steered->state.is_connecting)
        return false;
    steered->move = move;
    return true;
}

static bool fits(const struct steered *steered, const struct subflow_ports *ports)
{
    const bool may_split =
        steered->state.mobility == MOBILITY_SPLITS && !steered->state.is_connecting;

    for (size_t i = 0; i < ports->count; i++) {
        if (ports->ports[i] < FIRST_STEERED_PORT)
            return false;
    }
    return may_split ? ports->count <= MAX_SPLIT : ports->count == steered->state.subflows.count;
}

bool steered_take_advice(struct steered *steered, struct subflow_ports *ports)
{
    read_move(steered);
    if ((steered->move.move == 0 || steered->move.is_provisional) &&
        clock_now_ns() < steered->advised_by_ns)
        return false;
    *ports =
        fits(steered, &steered->move.subflows) ? steered->move.subflows : (struct subflow_ports){0};
    return true;
}

static bool are_alike(const struct subflow_ports *a, const struct subflow_ports *b)
{
    return a->count == b->count && memcmp(a->ports, b->ports, a->count * sizeof *a->ports) == 0;
}

void steered_note_connected(struct steered *steered, const struct subflow_ports *ports,
                            const struct steered_calls *calls, void *context)
{
    steered->first = steered->state.subflows = *ports;
    steered->state.move = are_alike(ports, &steered->move.subflows) ? steered->move.move : 0;
    steered->state.is_connecting = false;
    steered->calls = calls;
    steered->context = context;
    publish(steered);
}

void steered_close(struct steered *steered)
{
    /* A forked child has no page, and may have inherited a lock that nobody will release. */
    if (!steered || !client_page())
        return;
    steered->state = (struct connection_state){0};
    publish(steered);
    pthread_mutex_lock(&all.lock);
    store_relaxed(&steered->owner, NULL);
    pthread_mutex_unlock(&all.lock);
}

static const struct subflow_ports *wanted_ports(const struct steered *steered)
{
    return steered->move.subflows.count > 0 ? &steered->move.subflows : &steered->first;
}

/* Where its first ports can no longer be had, those that it is on take their place. */
static void end_move(struct steered *steered, bool is_made)
{
    struct connection_state *state = &steered->state;

    if (is_made)
        state->subflows = *wanted_ports(steered);
    else if (steered->move.subflows.count == 0)
        steered->first = state->subflows;
    steered->failures = is_made ? 0 : steered->failures + 1;
    if (steered->failures == MAX_FAILURES) {
        logger_info("a connection has failed to move %d times, and stays on its path",
                    MAX_FAILURES);
        state->mobility = MOBILITY_FIXED;
    }
    steered->is_preparing = steered->is_prepared = false;
    state->move = steered->move.move;
    state->is_moved = !are_alike(&state->subflows, &steered->first);
    state->measured_ns = 0;
    publish(steered);
}

static void prepare(struct steered *steered, bool is_new)
{
    const enum readiness readiness =
        steered->calls->prepare(steered->context, wanted_ports(steered), is_new);

    steered->is_preparing = readiness == READINESS_WAITING;
    steered->is_prepared = readiness == READINESS_READY;
    if (readiness == READINESS_FAILED)
        end_move(steered, false);
}

static void follow_moves(struct steered *steered, bool is_between)
{
    if (steered->is_preparing) {
        prepare(steered, false);
    } else if (read_move(steered)) {
        if (steered->state.mobility == MOBILITY_FIXED ||
            (steered->move.subflows.count > 0 && !fits(steered, &steered->move.subflows)))
            end_move(steered, false);
        else if (are_alike(wanted_ports(steered), &steered->state.subflows))
            end_move(steered, true);
        else
            prepare(steered, true);
    }
    if (steered->is_prepared && is_between)
        end_move(steered, steered->calls->commit(steered->context));
}

/* NCCL spreads a connection's bytes evenly over its parts and their queue pairs. */
static void measure(struct steered *part, struct subflow_meter steps, int64_t now_ns)
{
    struct connection_state *state = &part->state;

    if (part->calls->measure)
        part->calls->measure(part->context, state->meters);
    for (size_t i = 0; !part->calls->measure && i < state->subflows.count; i++)
        state->meters[i] =
            (struct subflow_meter){steps.bytes / state->subflows.count, steps.busy_ns};
    state->measured_ns = now_ns;
    connection_entry_write_state(part->entry, state);
}

/* NCCL may destroy one part of a live connection, when it recovers a port. */
static struct steered *next_part(const struct steered *part)
{
    struct steered *next = part->next_part;

    return next && load_relaxed(&next->owner) == load_relaxed(&part->owner) ? next : NULL;
}

void steered_attend(struct steered *steered, bool is_between)
{
    const int64_t now_ns = clock_now_ns();
    uint64_t part_count = 0;

    steered->unattended_chunks = now_ns - steered->attended_ns < BUSY_NS ? UNATTENDED_CHUNKS : 0;
    steered->attended_ns = now_ns;
    /* NCCL can lose the event of a step's end. No step stays open for long after a collective. */
    if (is_between && now_ns - steered->state.measured_ns > SECOND_NS)
        steered->steps.open_sends = 0;
    for (struct steered *part = steered; part; part = next_part(part)) {
        follow_moves(part, is_between);
        part_count++;
    }
    for (struct steered *part = steered; part; part = next_part(part)) {
        if (now_ns - part->state.measured_ns < MEASURE_NS)
            continue;

        struct subflow_meter steps = send_meter_read(&steered->steps);

        steps.bytes /= part_count;
        measure(part, steps, now_ns);
    }
}
