/*
 * A connection's entry in the page, by which it is steered. The process says where the connection
 * is, and the agent says where it is to go. Each half has one writer, and a sequence number that
 * lets the other side read it whole without ever waiting.
 *
 * A move has no lease. If Tactus goes away, the connection stays on a path as good as any other.
 */
#pragma once

#include "common/base/five_tuple.h"

#include <stdbool.h>

struct subflow_ports {
    uint16_t count;
    uint16_t ports[MAX_SUBFLOWS];
};

/* Both only rise. The time is that for which it had bytes that had yet to arrive. */
struct subflow_meter {
    uint64_t bytes;
    int64_t busy_ns;
};

struct connection_state {
    uint32_t generation; /* 0 while the entry is free; no two connections have the same */
    uint32_t move;       /* the latest that it has made, or given up */
    uint32_t next_part;  /* where NCCL has fused NICs: the next one's entry plus 1; else 0 */
    struct flow_ends ends;
    uint8_t nic;      /* of the page's */
    uint8_t mobility; /* enum mobility */
    uint8_t is_connecting;
    uint8_t is_moved;              /* from the ports that it connected with */
    struct subflow_ports subflows; /* all 0 while it is connecting */
    int64_t measured_ns;
    struct subflow_meter meters[MAX_SUBFLOWS];
};

/* With no ports, one that is connecting takes any, and another goes back to its first. */
struct connection_move {
    uint32_t generation;
    uint32_t move;
    uint8_t is_for_connecting; /* and void once it has connected */
    uint8_t is_provisional;    /* it may wait a moment for better */
    struct subflow_ports subflows;
};

struct connection_entry {
    uint32_t state_sequence;
    struct connection_state state;
    uint32_t move_sequence __attribute__((aligned(64)));
    struct connection_move move;
};

void connection_entry_write_state(struct connection_entry *entry,
                                  const struct connection_state *state);
void connection_entry_write_move(struct connection_entry *entry,
                                 const struct connection_move *move);

/*
 * Each is false, and leaves its result alone, unless there is something new since `*sequence`, and
 * that is whole and in range.
 */
bool connection_entry_read_state(const struct connection_entry *entry, uint32_t *sequence,
                                 struct connection_state *state);
bool connection_entry_read_move(const struct connection_entry *entry, uint32_t *sequence,
                                struct connection_move *move);
