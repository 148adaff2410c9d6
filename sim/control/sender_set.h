/*
 * Turns the gates of a group's senders into one limit for the network, and the network's progress
 * into their counters.
 *
 * The network moves a collective as a whole, at one speed. A new order reaches the hosts one by
 * one, and counts from when most have it. A sender that stays held more than the others holds them
 * all. Only in a send/recv does each sender go at its own speed.
 */
#pragma once

#include "sim/control/sender.h"

extern const struct client_sync sender_sync;

/* False when memory runs out. */
bool sender_set_init(struct sender_set *set, struct controlled *controlled);

/* The sends are in order of rank. These two return the limit under which it starts. */
double sender_set_start(struct sender_set *set, enum collective_kind kind, uint64_t bytes,
                        const struct planned_send *sends, size_t send_count);
double sender_set_start_transfer(struct sender_set *set, uint64_t bytes);

void sender_set_stop(struct sender_set *set);
