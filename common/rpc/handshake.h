/*
 * A client's CURVE handshake: the key that it offers, and whether the server accepted it. ZeroMQ
 * reports a refusal only to a socket monitor, without which a wrong key looks like silence. The
 * same monitor shows whether the server was ever reached.
 */
#pragma once

#include "common/rpc/key.h"

/* A zeroed one watches nothing. */
struct handshake {
    void *monitor;
    unsigned watch_count; /* names each monitor, as the last may not have gone yet */
    enum {
        HANDSHAKE_NOT_REFUSED,
        HANDSHAKE_UNLISTED,   /* the scheduler does not allow the key */
        HANDSHAKE_MISMATCHED, /* one side has keys, and the other none */
    } refusal;
    unsigned hang_up_count; /* in a row, before the handshake was over */
    bool has_connected;
    bool has_failed_to_connect;
};

/* Call before `socket` connects. `key` may be NULL. False, with errno set, if ZeroMQ fails. */
bool handshake_begin(struct handshake *handshake, void *context, void *socket,
                     const struct key *key);

/* Call before `socket` is closed. */
void handshake_end(struct handshake *handshake, void *socket);

/* Whether a try to connect has failed, and none has ever succeeded. */
bool handshake_is_unreachable(struct handshake *handshake);

/* False, with what to do about it, once the peer is seen to refuse us. */
bool handshake_check(struct handshake *handshake, const struct key *key, struct error *error);
