/*
 * A ZeroMQ socket that carries messages, with the settings that all of Tactus's sockets need.
 * Nothing here blocks. A channel belongs to one thread.
 */
#pragma once

#include "common/rpc/handshake.h"
#include "common/wire/message.h"

#include <zmq.h>

struct keyring;
struct local_users;

/* Zero it. For CURVE, set `key` or `keyring`, which must outlive the channel. */
struct channel {
    const struct key *key;   /* for a client */
    struct keyring *keyring; /* for a server */
    bool tells_users_apart;  /* for a local server without a keyring */

    void *context;
    void *socket;
    void *authenticator;
    struct local_users *users;
    struct handshake handshake;
    /* While an endpoint with a host's name has not been reached by either family of addresses. */
    char *unreached;
    bool tries_ipv6;
    int64_t next_family_ns;
    msgpack_sbuffer encoded;
    msgpack_zone *zone;
};

/* How a listening channel tells its peers apart. */
struct peer {
    uint8_t length;
    uint8_t bytes[255];
    struct identity identity; /* by its key, or its user */
};

bool channel_check_endpoint(const char *endpoint, struct error *error);

/* Whether only this host can reach the endpoint: ipc://, or tcp:// on loopback. */
bool channel_is_local(const char *endpoint);

/* Call channel_close() on a zeroed channel whether or not these succeed. */
bool channel_listen(struct channel *channel, const char *endpoint, struct error *error);

/*
 * Connects in the background, and again whenever the connection breaks. May be called anew.
 * A host's name is tried by IPv4 and IPv6 in turn, in channel_wait() and channel_check_accepted().
 */
bool channel_connect(struct channel *channel, const char *endpoint, struct error *error);

/* Drops the connection, if any, and leaves the channel ready to connect again. */
void channel_disconnect(struct channel *channel);

void channel_close(struct channel *channel);

/* `peer` is NULL on a channel that connects. False when the message was dropped. */
bool channel_send(struct channel *channel, const struct peer *peer, const struct message *message);

/* Whether a channel that connects is connected, with room in its queue. */
bool channel_can_send(const struct channel *channel);

/* False, with the reason, if the server has refused this client. */
bool channel_check_accepted(struct channel *channel, struct error *error);

enum channel_result {
    CHANNEL_EMPTY,
    CHANNEL_MESSAGE,       /* valid until the next channel_receive() */
    CHANNEL_MALFORMED,     /* `error` says how */
    CHANNEL_OTHER_VERSION, /* likewise */
    CHANNEL_UNIDENTIFIED,  /* its key is revoked, or its user unknown; see `error`
                            */
};

enum channel_result channel_receive(struct channel *channel, struct peer *peer,
                                    struct message *message, struct error *error);

/*
 * Sleeps until the socket has one of `events` (ZMQ_POLLIN, ZMQ_POLLOUT), `fd` is readable or the
 * deadline has passed, and sometimes less long. `fd` may be -1. Returns whether it is readable.
 * A channel that checks keys or users accepts peers only during this call.
 */
bool channel_wait(struct channel *channel, int events, int fd, int64_t deadline_ns);
