/*
 * The plugin's side of a page, for the simulator. A sender is one rank of a communicator, or one
 * transfer. It reports what it starts and ends, counts its bytes, and reads its gate.
 *
 * The network moves a collective as a whole, at one speed. A new order reaches the hosts one by
 * one, and counts from when most have it. A sender that stays held more than the others holds them
 * all. Only in a send/recv does each sender go at its own speed.
 */
#pragma once

#include "sim/control/site_agent.h"
#include "sim/fluid/control.h"

struct sender {
    struct site_client *client;
    struct page_slot *slot; /* NULL where its page had no room */
    struct sender *next;    /* of its client */

    /* Of what it is running. */
    struct sender_set *set;
    double planned_bytes; /* 0 where it has no part in it */
    double sent_bytes;    /* of a send/recv */
    uint64_t earlier_bytes;
    bool is_reported;
    struct sender *next_reported;
    double limit;     /* as a fraction of solo speed */
    int64_t binds_ns; /* from when it holds the others back, or NEVER_NS */
};

/* The senders of one group or stream. The owner sets them up, and zeroes the rest. */
struct sender_set {
    struct controlled *controlled;
    struct sender *senders;
    size_t count;

    struct sender *reported; /* those whose gates apply to what is running */
    double planned_bytes;    /* by those */
    double part_done;        /* of a send/recv, as far as they have been credited with it */
    enum collective_kind kind;
    uint64_t id;          /* GATE_NO_COLLECTIVE for a transfer */
    int64_t answer_by_ns; /* until when a transfer waits for its first orders */
    struct event review;  /* set for when a lease ends, or a sender begins to bind */
};

/* One connection of a kind of collective. */
struct planned_send {
    uint32_t rank;
    uint32_t peer;
    uint16_t nic;
    uint8_t channel;
    double share;
};

extern const struct client_sync sender_sync;

/* False when memory runs out. */
bool sender_set_init(struct sender_set *set, struct controlled *controlled);

void sender_open(struct sender *sender, struct site_client *client, struct page_slot *slot);
void sender_close(struct sender *sender);

/* The sends are in order of rank. These two return the limit under which it starts. */
double sender_set_start(struct sender_set *set, enum collective_kind kind, uint64_t bytes,
                        const struct planned_send *sends, size_t send_count);
double sender_set_start_transfer(struct sender_set *set, uint64_t bytes);

void sender_set_stop(struct sender_set *set);
