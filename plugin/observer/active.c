#include "plugin/observer/active.h"

#include "common/base/random.h"

#include <string.h>

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static bool has_received_all(const struct active_state *state)
{
    return larger(state->receives_stopped, state->last_steps_received) >= state->receives;
}

static bool has_sent_all(const struct active_state *state)
{
    return larger(state->sends_stopped, state->last_steps_stopped) >= state->sends;
}

/* A rank that has yet to enqueue a collective of all ranks cannot be about to exit either. */
static void review_blocking(struct active_set *set, struct active_collective *collective)
{
    struct active_state *state = &collective->state;
    const bool awaits_enqueue =
        !state->is_enqueued && active_is_enqueued_by_all(state->enqueued.kind);
    const bool is_blocking = collective->is_open &&
                             (state->long_sends > 0 || !has_received_all(state) || awaits_enqueue);

    store_relaxed(&set->blocking_count, set->blocking_count + is_blocking - state->is_blocking);
    state->is_blocking = is_blocking;
    if (is_blocking)
        store_relaxed(&collective->has_blocked, true);
}

/* Each collective needs one of a connection's NCCL_STEPS slots, so a further kernel cannot end. */
static void count_on_connection(struct active_set *set, uint16_t connection, bool is_added)
{
    uint8_t *count = &set->connections.entries[connection].collective_count;
    const bool was_full = *count > NCCL_STEPS;

    *count = (uint8_t)(is_added ? *count + 1 : *count - 1);
    store_relaxed(&set->blocking_count, set->blocking_count + (*count > NCCL_STEPS) - was_full);
}

static void set_open(struct active_set *set, struct active_collective *collective, bool is_open)
{
    for (uint32_t i = 0; is_open != collective->is_open && i < collective->state.connection_count;
         i++)
        count_on_connection(set, collective->sends[i].connection, is_open);
    store_relaxed(&set->open_count, set->open_count + is_open - collective->is_open);
    collective->is_open = is_open;
    review_blocking(set, collective);
    if (!is_open)
        store_relaxed(&collective->generation,
                      (uint8_t)HANDLE_FIELD(collective->generation + 1U, HANDLE_GENERATION_BITS));
}

void active_reset(struct active_set *set, struct page_slot *slot)
{
    for (uint32_t i = 0; i < set->used; i++)
        set_open(set, &set->entries[i], false);
    if (set->used > 0) {
        memset(set->relayed_sends, 0, sizeof set->relayed_sends);
        memset(set->sizes, 0, sizeof set->sizes);
        memset(&set->connections, 0, sizeof set->connections);
    }
    set->last_closed = NULL;
    set->slot = slot;
}

static void ask_for_report(struct active_collective *collective)
{
    collective->state.is_report_due = true;
    store_relaxed(&collective->is_report_current, false);
}

static bool is_for(const struct active_collective *collective, uint32_t id,
                   enum collective_kind kind)
{
    const struct enqueued_collective *own = &collective->state.enqueued;

    return own->id == id && collective_is_p2p(own->kind) == collective_is_p2p(kind);
}

static void begin(struct active_set *set, struct active_collective *collective, union handle task)
{
    store_relaxed(&collective->is_ordered, false);
    store_relaxed(&collective->has_blocked, false);
    store_relaxed(&collective->sends_first, collective_sends_first(task.task.kind));
    store_relaxed(&collective->last_steps_sent, 0);
    store_relaxed(&collective->sent_bytes, 0);
    store_relaxed(&collective->shared_sent_bytes, 0);
    collective->state = (struct active_state){
        .enqueued = {.id = task.task.id, .kind = task.task.kind},
        .age = set->next_age++,
    };
}

/* Ranks enqueue at different times, so the ops that we relay may come before or after our own. */
static bool is_continued_by(const struct active_collective *closed, union handle task)
{
    return closed && !closed->is_open && is_for(closed, task.task.id, task.task.kind) &&
           closed->state.enqueued.kind != COLLECTIVE_SENDRECV;
}

static struct active_collective *find_entry(struct active_set *set, union handle task)
{
    struct active_collective *unused = NULL;

    for (uint32_t i = 0; i < set->used; i++) {
        struct active_collective *collective = &set->entries[i];

        if (collective->is_open && is_for(collective, task.task.id, task.task.kind))
            return collective;
        if (!unused && !collective->is_open)
            unused = collective;
    }
    if (is_continued_by(set->last_closed, task))
        return set->last_closed;
    if (!unused && set->used < ACTIVE_COLLECTIVES)
        unused = &set->entries[set->used++];
    if (unused)
        begin(set, unused, task);
    return unused;
}

static void take_enqueued(struct active_set *set, struct active_collective *collective,
                          const struct enqueued_collective *enqueued)
{
    struct active_state *state = &collective->state;

    if (!state->is_enqueued)
        state->usual_relayed_sends = set->relayed_sends[enqueued->kind];
    state->enqueued = *enqueued;
    state->is_enqueued = true;
}

struct active_collective *active_find(struct active_set *set, union handle task,
                                      const struct enqueued_collective *enqueued)
{
    struct active_collective *collective = set->slot ? find_entry(set, task) : NULL;

    if (!collective)
        return NULL;
    if (enqueued)
        take_enqueued(set, collective, enqueued);
    set_open(set, collective, true);
    return collective;
}

void active_note_enqueued(struct active_set *set, const struct enqueued_collective *enqueued)
{
    for (uint32_t i = 0; set->open_count > 0 && i < set->used; i++) {
        struct active_collective *collective = &set->entries[i];

        if (!collective->is_open || collective->state.is_enqueued ||
            !is_for(collective, enqueued->id, enqueued->kind))
            continue;
        take_enqueued(set, collective, enqueued);
        review_blocking(set, collective);
        ask_for_report(collective);
    }
}

/* Where there is no room, another connection to the same peer is the next best. */
static struct active_send *find_send(struct active_set *set, struct active_collective *collective,
                                     uint16_t connection)
{
    const struct connection *connections = set->connections.entries;
    struct active_state *state = &collective->state;
    struct active_send *to_peer = NULL;

    for (struct active_send *send = collective->sends;
         send < collective->sends + state->connection_count; send++) {
        if (send->connection == connection)
            return send;
        if (connections[send->connection].peer == connections[connection].peer)
            to_peer = send;
    }
    if (state->connection_count == ACTIVE_CONNECTIONS)
        return to_peer;
    count_on_connection(set, connection, true);
    state->unknown_connections += !connections[connection].has_nics;
    collective->sends[state->connection_count] = (struct active_send){connection, 0};
    return &collective->sends[state->connection_count++];
}

void active_add_send(struct active_set *set, struct active_collective *collective,
                     const struct active_op *op)
{
    struct active_state *state = &collective->state;
    struct active_send *send =
        op->connection != CONNECTION_NONE ? find_send(set, collective, op->connection) : NULL;

    state->sends++;
    state->long_sends += op->is_long;
    state->relayed_sends += op->is_relayed;
    state->bytes.expected += op->bytes.expected;
    state->bytes.bound += op->bytes.bound;
    if (send)
        send->weight +=
            (float)(op->bytes.expected < op->bytes.bound ? op->bytes.expected : op->bytes.bound);
    review_blocking(set, collective);
    ask_for_report(collective);
}

void active_add_receive(struct active_set *set, struct active_collective *collective)
{
    collective->state.receives++;
    review_blocking(set, collective);
}

void active_note_nics(struct active_set *set, uint16_t connection, struct sender_place place)
{
    set->connections.entries[connection].nics = place.nics;
    store_relaxed(&set->connections.entries[connection].steered, place.steered);
    set->connections.entries[connection].has_nics = true;
    for (struct active_collective *each = set->entries; each < set->entries + set->used; each++) {
        for (uint32_t i = 0; i < each->state.connection_count; i++) {
            if (each->sends[i].connection == connection && --each->state.unknown_connections == 0)
                ask_for_report(each);
        }
    }
}

/* Collectives of one shape send the same. Never 0, which marks a size that is not cached yet. */
static uint64_t shape_of(const struct active_state *state)
{
    const uint64_t bytes = random_mix(state->enqueued.bytes, (uint64_t)state->bytes.bound);

    return random_mix(bytes, (uint64_t)state->bytes.expected * 8 + state->enqueued.kind) | 1;
}

static size_t size_index(uint64_t shape)
{
    return (shape >> 32) % ACTIVE_SIZES;
}

double active_expected_bytes(const struct active_set *set,
                             const struct active_collective *collective)
{
    const struct op_bytes *bytes = &collective->state.bytes;
    const uint64_t shape = shape_of(&collective->state);
    const struct active_size *size = &set->sizes[size_index(shape)];

    if (size->shape == shape)
        return (double)size->sent_bytes;
    return bytes->expected < bytes->bound ? bytes->expected : bytes->bound;
}

/*
 * The agent is about to take the rank for idle, so the collectives that remain are reported anew.
 */
static void report_others_again(struct active_set *set)
{
    for (uint32_t i = 0; set->open_count > 0 && i < set->used; i++) {
        if (set->entries[i].is_open && set->entries[i].state.is_reported)
            ask_for_report(&set->entries[i]);
    }
}

void active_close(struct active_set *set, struct active_collective *collective)
{
    struct active_state *state = &collective->state;
    const uint64_t shape = shape_of(state);

    set->sizes[size_index(shape)] = (struct active_size){shape, active_sent_bytes(collective)};
    set->relayed_sends[state->enqueued.kind] = state->relayed_sends;
    set->last_closed = collective;
    set_open(set, collective, false);
    /* If further ops reopen the collective, the handles of these will be out of date. */
    state->sends_stopped = state->last_steps_stopped = state->sends;
    state->receives_stopped = state->last_steps_received = state->receives;
    state->long_sends = 0;
    state->is_reported = false;
    if (state->enqueued.id == set->reported_id)
        report_others_again(set);
}

bool active_is_overtaken(const struct active_collective *collective,
                         const struct active_collective *later)
{
    return collective->is_open && collective->state.age < later->state.age &&
           load_relaxed(&collective->last_steps_sent) >= collective->state.sends;
}

/*
 * A socket's send ends well before its bytes arrive, so the receives tell when the links are free.
 */
bool active_is_done(const struct active_collective *collective)
{
    const struct active_state *state = &collective->state;

    return has_sent_all(state) &&
           (has_received_all(state) || (state->enqueued.is_pipeline && state->sends > 0));
}

bool active_count(struct active_set *set, struct active_collective *collective,
                  enum active_event event)
{
    struct active_state *state = &collective->state;

    state->long_sends -= event == ACTIVE_LONG_SEND_ENDING && state->long_sends > 0;
    state->last_steps_stopped += event == ACTIVE_LAST_STEP_STOPPED;
    state->sends_stopped += event == ACTIVE_SEND_STOPPED;
    state->last_steps_received += event == ACTIVE_LAST_STEP_RECEIVED;
    state->receives_stopped += event == ACTIVE_RECEIVE_STOPPED;
    review_blocking(set, collective);
    return has_sent_all(state);
}
