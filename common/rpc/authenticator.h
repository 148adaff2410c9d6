/*
 * The ZAP handler (ZeroMQ RFC 27) of a channel that listens. Without one, CURVE encrypts but lets
 * in any key at all. Where there are no keys, it numbers connections for local_users.h. It has no
 * thread: the channel's own serves it while it waits.
 */
#pragma once

#include "common/rpc/keyring.h"
#include "common/rpc/local_users.h"

#include <zmq.h>

/* Returns the handler's socket, or NULL. A keyring makes `socket` a CURVE server. Call before
 * binding. */
void *authenticator_start(void *context, void *socket, const struct keyring *keyring,
                          struct error *error);

/* Answers some of the handshakes that are waiting. Returns whether there may be more.
 * One of `keyring` and `users` is NULL. */
bool authenticator_serve(void *authenticator, const struct keyring *keyring,
                         struct local_users *users);

/* Who sent a frame. NULL where the key is no longer on the list, or the handler never saw it. */
const struct identity *authenticator_identify(const zmq_msg_t *frame,
                                              const struct keyring *keyring);
