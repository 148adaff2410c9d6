/*
 * A communicator's active collectives: the large ones for which this process's proxy has operations
 * (ops). A collective is active from its first op until its last has ended. The proxy may also have
 * ops that it relays for another rank of the host (PXN).
 *
 * The active collectives also tell when a chunk may be held. A kernel ends as soon as it has handed
 * over its last chunk and taken the last from its peers, and the process is then free to exit or
 * abort. A chunk that was still held would be lost, and its peers would wait for ever. So chunks
 * are held only while the GPU must wait for the proxy anyway: for a chunk to arrive, or for a free
 * slot among a connection's NCCL_STEPS.
 *
 * Calls on one `struct active_set` must not overlap, except where a field says so.
 */
#pragma once

#include "common/gate/page.h"
#include "plugin/observer/connection.h"
#include "plugin/observer/enqueued.h"
#include "plugin/observer/nics.h"
#include "plugin/observer/volume.h"

/* Large collectives of one communicator that wait at the proxy. A further one is not reported. */
#define ACTIVE_COLLECTIVES HANDLE_SMALL

/*
 * Connections that one report names. A report must fit the page's ring beside others. The bytes for
 * further ones are spread over these, so that the total stays right.
 */
#define ACTIVE_CONNECTIONS 128

/* Entries in the size cache, which remembers what each shape of collective really sent. */
#define ACTIVE_SIZES 64

struct active_send {
    uint16_t connection;
    float weight;
};

/* The part of a collective that the communicator's lock guards. It is cleared when one begins. */
struct active_state {
    struct enqueued_collective enqueued;
    bool is_enqueued; /* by our own rank; until then, we only relay for it */
    bool is_blocking;
    bool is_reported;
    bool is_report_due;
    enum bypass_reason bypass;
    uint64_t age; /* the order of opening */

    /* NCCL can lose a stop event, so an op's end is counted both by that and by its last step. */
    uint32_t sends;
    uint32_t sends_stopped;
    uint32_t last_steps_stopped;
    uint32_t receives;
    uint32_t receives_stopped;
    uint32_t last_steps_received;

    uint32_t long_sends; /* whose last step the GPU has no slot for yet */
    uint32_t relayed_sends;
    uint32_t usual_relayed_sends; /* as many as the last of its kind had */
    struct op_bytes bytes;
    uint32_t connection_count;
    uint32_t unknown_connections; /* whose NICs have yet to be found out */
};

struct active_collective {
    /* The send path reads or raises these atomically, while other calls go on. */
    uint8_t generation;
    bool is_report_current; /* its next chunk need not report it */
    bool is_ordered;        /* the scheduler's orders apply to it */
    bool has_blocked;       /* its chunks could be held at some time */
    bool sends_first;       /* as its kind does */
    uint32_t last_steps_sent;
    uint64_t sent_bytes; /* these two as in struct page_counters */
    uint64_t shared_sent_bytes;

    bool is_open;
    struct active_state state;
    struct active_send sends[ACTIVE_CONNECTIONS];
};

struct active_set {
    /* Any thread may read these three. */
    uint32_t open_count;
    /* Collectives in which the GPU waits, plus connections with more collectives than slots. */
    uint32_t blocking_count;
    /* The agent follows one collective at a time, so its order is for all that overlap. */
    uint32_t reported_id;

    struct page_slot *slot;
    uint64_t next_age;
    uint32_t used; /* no entry from here on has been open. The lowest is reused, to spare memory */
    struct active_collective *last_closed;
    uint32_t relayed_sends[COLLECTIVE_KINDS];
    struct active_size {
        uint64_t shape;
        uint64_t sent_bytes;
    } sizes[ACTIVE_SIZES];
    struct connections connections;
    struct active_collective entries[ACTIVE_COLLECTIVES];
};

/* Whether the GPU is waiting for the proxy, so that a chunk may be held. Any thread may call. */
static inline bool active_blocks_gpu(const struct active_set *set)
{
    return load_relaxed(&set->blocking_count) > 0;
}

static inline uint64_t active_sent_bytes(const struct active_collective *collective)
{
    return load_relaxed(&collective->sent_bytes) + load_relaxed(&collective->shared_sent_bytes);
}

/* Whether an op or a step is, or was, an active collective's. */
static inline bool active_has_place(union handle op)
{
    return op.op.collective < ACTIVE_COLLECTIVES;
}

/* Whether an op has more steps than the GPU can hand over at once. */
static inline bool active_is_long(union handle op)
{
    return op.op.steps > NCCL_STEPS || op.op.steps == 0;
}

/*
 * Whether a rank that relays a collective of this kind is sure to enqueue it too. It has no part in
 * another rank's sends and receives. In a broadcast or a reduce it may not use the network, and
 * NCCL then tells it nothing of a graph's replay.
 */
static inline bool active_is_enqueued_by_all(enum collective_kind kind)
{
    return kind != COLLECTIVE_SENDRECV && kind != COLLECTIVE_BROADCAST && kind != COLLECTIVE_REDUCE;
}

/* Forgets everything, and reports further collectives to `slot`, which may be NULL. */
void active_reset(struct active_set *set, struct page_slot *slot);

/*
 * Finds or opens the collective of a task. `enqueued` is our own rank's record of it, or NULL.
 * Returns NULL when there is no room.
 */
struct active_collective *active_find(struct active_set *set, union handle task,
                                      const struct enqueued_collective *enqueued);

/* Our own rank has enqueued a collective, for which we may already be relaying. */
void active_note_enqueued(struct active_set *set, const struct enqueued_collective *enqueued);

struct active_op {
    uint16_t connection;
    struct op_bytes bytes;
    bool is_long;
    bool is_relayed;
};

void active_add_send(struct active_set *set, struct active_collective *collective,
                     const struct active_op *op);
void active_add_receive(struct active_set *set, struct active_collective *collective);

/* The connection has sent its first chunk. */
void active_note_nics(struct active_set *set, uint16_t connection, struct sender_place place);

/* What the collective is expected to send over the network in all. */
double active_expected_bytes(const struct active_set *set,
                             const struct active_collective *collective);

enum active_event {
    ACTIVE_LONG_SEND_ENDING, /* the GPU has a slot for its last step */
    ACTIVE_LAST_STEP_STOPPED,
    ACTIVE_SEND_STOPPED,
    ACTIVE_LAST_STEP_RECEIVED,
    ACTIVE_RECEIVE_STOPPED,
};

/* Counts an event of one of the collective's ops. Returns whether all of its sends have ended. */
bool active_count(struct active_set *set, struct active_collective *collective,
                  enum active_event event);

bool active_is_done(const struct active_collective *collective);

/*
 * Whether a collective has handed over all of its chunks, and began before `later`, whose sends
 * have ended. Such a one has lost its stop events, or is about to end.
 */
bool active_is_overtaken(const struct active_collective *collective,
                         const struct active_collective *later);

void active_close(struct active_set *set, struct active_collective *collective);
