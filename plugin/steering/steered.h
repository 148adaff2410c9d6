/*
 * A connection that can be steered, as its process sees it. The transport makes subflows on the
 * ports that it is given. This keeps the connection's entry in the page, and says when: it has a
 * move prepared as soon as that comes, and made between two collectives.
 *
 * The thread that connects opens and closes one, and in between only the thread that sends uses it.
 * Their memory is reused but never freed. Nothing here fails a job: what cannot move stays.
 */
#pragma once

#include "common/gate/page.h"

enum readiness {
    READINESS_WAITING,
    READINESS_READY,
    READINESS_FAILED,
};

/* What a transport does for one. None of these may wait for the peer. Unlike a send, a move
 * may allocate, and make system calls. */
struct steered_calls {
    /* Called until it is ready or has failed. `is_new` discards what was prepared before. */
    enum readiness (*prepare)(void *context, const struct subflow_ports *ports, bool is_new);
    /* Later sends take the prepared subflows. */
    bool (*commit)(void *context);
    /* Reads a meter for each subflow. If NULL, the connection is metered by NCCL's own steps. */
    void (*measure)(void *context, struct subflow_meter *meters);
};

/* Meters sends that are done only when their bytes have arrived, as in RDMA. */
struct send_meter {
    struct subflow_meter totals;
    uint32_t open_sends;
    int64_t busy_since_ns;
};

void send_meter_post(struct send_meter *meter, size_t bytes);
void send_meter_complete(struct send_meter *meter);
struct subflow_meter send_meter_read(const struct send_meter *meter);

struct steered {
    const void *owner; /* NCCL's handle while it connects, and then its sender; NULL while free */
    struct steered *next_part; /* where NCCL has fused NICs */
    struct connection_entry *entry;
    struct connection_state state;
    struct subflow_ports first;
    const struct steered_calls *calls; /* NULL until it has connected */
    void *context;
    int64_t advised_by_ns;

    uint32_t move_sequence;
    struct connection_move move;
    bool is_preparing;
    bool is_prepared;
    uint8_t failures; /* in a row */

    bool is_between;           /* collectives */
    uint8_t unattended_chunks; /* that may yet go by */
    int64_t attended_ns;
    struct send_meter steps;
};

/*
 * The shim puts these around each call of a transport's `connect`. `sender` is its result, which is
 * NULL until the last call. The second returns the connection's first part, if it has any.
 */
void steered_begin_connect(const void *handle, uint64_t nics);
struct steered *steered_end_connect(const void *sender);

/* The handle of the `connect` that this thread is in, or NULL. */
const void *steered_connect_handle(void);

/*
 * NULL outside a `connect`, or where there is no room. `nic` picks among fused NICs by name, and
 * may be NULL otherwise.
 */
struct steered *steered_open(const struct flow_ends *ends, const char *nic, enum mobility mobility,
                             uint16_t subflow_count);

/* False while advice may yet come, which is for a few milliseconds. It may then have no ports. */
bool steered_take_advice(struct steered *steered, struct subflow_ports *ports);

/* It borrows the calls and their context. */
void steered_note_connected(struct steered *steered, const struct subflow_ports *ports,
                            const struct steered_calls *calls, void *context);

/* Takes NULL too. */
void steered_close(struct steered *steered);

/* Its entry plus 1, for a PAGE_SEND. */
uint64_t steered_number(const struct steered *steered);

/* Reads its meters and follows its moves. None is made unless `is_between` collectives. */
void steered_attend(struct steered *steered, bool is_between);

/* Call these around each `isend` of a large collective. Most cost no look at the clock. */
static inline void steered_before_chunk(struct steered *steered)
{
    if (steered->is_between || steered->is_preparing || steered->unattended_chunks-- == 0)
        steered_attend(steered, steered->is_between);
}

static inline void steered_after_chunk(struct steered *steered, size_t bytes, bool is_last)
{
    steered->is_between = is_last;
    if (!steered->calls->measure)
        send_meter_post(&steered->steps, bytes);
}
