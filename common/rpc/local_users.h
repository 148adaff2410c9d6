/*
 * Which local user sent each message to a channel that has no keys. One thread.
 *
 * ZeroMQ tells only the descriptor that a message came by, and by the time that the message is
 * read, that may be another user's connection. So each connection is given a serial number in its
 * handshake, which its messages carry, and a socket monitor reports each descriptor that ZeroMQ
 * closes.
 */
#pragma once

#include "common/base/error.h"
#include "common/rpc/identity.h"

#include <stdint.h>
#include <zmq.h>

struct local_users;

/* Call before `socket` is bound, and stop it before `socket` is closed. */
struct local_users *local_users_start(void *context, void *socket, bool needs_tcp,
                                      struct error *error);
void local_users_stop(struct local_users *users);

/* Call whenever the channel wakes, so that the monitor's events do not pile up. */
void local_users_poll_disconnects(struct local_users *users);

/* For a connection whose handshake is waiting. Its messages must bear this as their User-Id. */
uint64_t local_users_next_serial(struct local_users *users);

/* The scheduler's own user and root are ROLE_ANYONE, and any other user is that tenant. */
bool local_users_identify(struct local_users *users, const zmq_msg_t *frame,
                          struct identity *identity, struct error *error);
