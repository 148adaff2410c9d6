#include "common/rpc/channel.h"

#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/rpc/authenticator.h"
#include "common/rpc/socket_file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>

/* Messages queued for one peer, each way. What waits longer than a lease is of no use. */
#define QUEUE_MESSAGES 256

/* The largest message to a scheduler is a full snapshot, and from one, a fabric's status. */
#define LARGEST_TO_SCHEDULER_BYTES (16 << 20)
#define LARGEST_FROM_SCHEDULER_BYTES (256 << 20)

/* Every agent of a cluster reconnects at once when a scheduler restarts. */
#define LISTEN_BACKLOG 4096

/*
 * A host that loses power never closes its connection, so the kernel probes one that has been
 * silent for longer than any heartbeat.
 */
#define KEEPALIVE_S 3
#define KEEPALIVE_TRIES 5

/*
 * TCP would wait up to a minute between its tries, so agents would find a scheduler that has come
 * back at different times, and their jobs would be split meanwhile.
 */
#define CONNECT_TIMEOUT_MS 500

/* A family of addresses is tried for at least as long as ZeroMQ waits between its own tries. */
#define FAMILY_TURN_NS (100 * MILLISECOND_NS)

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_port(const char *text)
{
    struct error ignored;
    uint64_t port;

    return units_parse_count(text, 1, UINT16_MAX, &port, &ignored);
}

bool channel_check_endpoint(const char *endpoint, struct error *error)
{
    const size_t scheme_length = strlen("tcp://");
    const char *colon = strrchr(endpoint, ':');

    if (has_prefix(endpoint, "ipc://") && endpoint[scheme_length] != '\0')
        return true;
    if (has_prefix(endpoint, "tcp://") && colon > endpoint + scheme_length && is_port(colon + 1))
        return !strstr(endpoint, "::") || colon[-1] == ']' ||
               error_set(error, "\"%s\" needs brackets; write tcp://[ADDRESS]:PORT", endpoint);
    return error_set(error, "\"%s\" is not an endpoint; write tcp://HOST:PORT or ipc://PATH",
                     endpoint);
}

static bool has_host_name(const char *endpoint)
{
    char host[64];
    struct in_addr address;

    return sscanf(endpoint, "tcp://%63[^:]", host) == 1 && !strchr(endpoint, '[') &&
           !strchr(endpoint, ';') && inet_pton(AF_INET, host, &address) != 1;
}

bool channel_is_local(const char *endpoint)
{
    char host[64];
    struct in_addr address;

    if (has_prefix(endpoint, "ipc://"))
        return true;
    /* Of SOURCE;ADDRESS, ZeroMQ binds the second. */
    if (strchr(endpoint, ';'))
        return false;
    if (has_prefix(endpoint, "tcp://[::1]:") || has_prefix(endpoint, "tcp://lo:") ||
        has_prefix(endpoint, "tcp://localhost:"))
        return true;
    return sscanf(endpoint, "tcp://%63[^:]", host) == 1 &&
           inet_pton(AF_INET, host, &address) == 1 &&
           ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool set_option(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static int get_option(void *socket, int option)
{
    int value = 0;
    size_t length = sizeof value;

    zmq_getsockopt(socket, option, &value, &length);
    return value;
}

static bool ask_after_silent_peers(void *socket)
{
    return set_option(socket, ZMQ_TCP_KEEPALIVE, 1) &&
           set_option(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_S) &&
           set_option(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_S) &&
           set_option(socket, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_TRIES);
}

/* ZeroMQ's own heartbeats stay off: with a full queue, they can abort the process. */
static bool open_socket(struct channel *channel, int type, int64_t largest_bytes,
                        const char *endpoint, struct error *error)
{
    if (!channel_check_endpoint(endpoint, error))
        return false;
    if (!channel->context)
        channel->context = zmq_ctx_new();
    if (!channel->zone)
        channel->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);

    void *socket = channel->context ? zmq_socket(channel->context, type) : NULL;

    /* A channel that has had a socket keeps one, whatever fails. */
    if (socket) {
        channel_disconnect(channel);
        channel->socket = socket;
    }
    if (socket && channel->zone && set_option(socket, ZMQ_LINGER, 0) &&
        set_option(socket, ZMQ_SNDHWM, QUEUE_MESSAGES) &&
        set_option(socket, ZMQ_RCVHWM, QUEUE_MESSAGES) && ask_after_silent_peers(socket) &&
        set_option(socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL) &&
        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest_bytes, sizeof largest_bytes) == 0)
        return true;
    return error_set(error, "cannot make a ZeroMQ socket: %s", zmq_strerror(errno));
}

static bool start_checking_peers(struct channel *channel, const char *endpoint, struct error *error)
{
    if (!channel->keyring && !channel->tells_users_apart)
        return true;
    if (!channel->keyring) {
        channel->users = local_users_start(channel->context, channel->socket,
                                           has_prefix(endpoint, "tcp://"), error);
        if (!channel->users)
            return false;
    }
    channel->authenticator =
        authenticator_start(channel->context, channel->socket, channel->keyring, error);
    return channel->authenticator != NULL;
}

bool channel_listen(struct channel *channel, const char *endpoint, struct error *error)
{
    static const char localhost[] = "tcp://localhost:";
    char numeric[64];

    if (!open_socket(channel, ZMQ_ROUTER, LARGEST_TO_SCHEDULER_BYTES, endpoint, error))
        return false;
    if (!start_checking_peers(channel, endpoint, error))
        return false;
    /* ZeroMQ would remove whatever is there. */
    if (has_prefix(endpoint, "ipc://") && !socket_file_prepare(endpoint + strlen("ipc://"), error))
        return false;
    /* ZeroMQ resolves names when it connects, but not when it binds. */
    if (has_prefix(endpoint, localhost)) {
        snprintf(numeric, sizeof numeric, "tcp://127.0.0.1:%s", endpoint + strlen(localhost));
        endpoint = numeric;
    }
    /* MANDATORY makes a send to a full or vanished peer fail, so that it can be counted. */
    if (set_option(channel->socket, ZMQ_ROUTER_MANDATORY, 1) &&
        set_option(channel->socket, ZMQ_BACKLOG, LISTEN_BACKLOG) &&
        zmq_bind(channel->socket, endpoint) == 0)
        return true;
    return error_set(error, "cannot listen at %s: %s", endpoint, zmq_strerror(errno));
}

static bool dial(struct channel *channel, const char *endpoint, bool tries_ipv6,
                 struct error *error)
{
    if (!open_socket(channel, ZMQ_DEALER, LARGEST_FROM_SCHEDULER_BYTES, endpoint, error))
        return false;
    channel->tries_ipv6 = tries_ipv6;
    channel->next_family_ns = clock_now_ns() + FAMILY_TURN_NS;
    if (has_host_name(endpoint) && !(channel->unreached = strdup(endpoint)))
        return error_no_memory(error);
    if ((tries_ipv6 && !set_option(channel->socket, ZMQ_IPV6, 1)) ||
        !handshake_begin(&channel->handshake, channel->context, channel->socket, channel->key))
        return error_set(error, "cannot set up a ZeroMQ socket: %s", zmq_strerror(errno));
    /* IMMEDIATE queues nothing while there is no connection. */
    if (set_option(channel->socket, ZMQ_IMMEDIATE, 1) &&
        set_option(channel->socket, ZMQ_CONNECT_TIMEOUT, CONNECT_TIMEOUT_MS) &&
        zmq_connect(channel->socket, endpoint) == 0)
        return true;
    return error_set(error, "cannot use the endpoint %s: %s; write tcp://HOST:PORT or ipc://PATH",
                     endpoint, zmq_strerror(errno));
}

bool channel_connect(struct channel *channel, const char *endpoint, struct error *error)
{
    return dial(channel, endpoint, false, error);
}

/*
 * ZeroMQ takes one address of a name: an IPv4 one or, if told so, an IPv6 one before that. Looking
 * the name up here could block, so the two settings alternate until one connects.
 */
static void try_other_family(struct channel *channel)
{
    if (!channel->unreached || clock_now_ns() < channel->next_family_ns)
        return;
    channel->next_family_ns = clock_now_ns() + FAMILY_TURN_NS;
    if (!handshake_is_unreachable(&channel->handshake) && !channel->handshake.has_connected)
        return;

    char *endpoint = channel->unreached;
    struct error ignored; /* the channel stays silent, which its owner handles */

    channel->unreached = NULL;
    if (!channel->handshake.has_connected)
        (void)dial(channel, endpoint, !channel->tries_ipv6, &ignored);
    free(endpoint);
}

void channel_disconnect(struct channel *channel)
{
    free(channel->unreached);
    channel->unreached = NULL;
    handshake_end(&channel->handshake, channel->socket);
    if (channel->socket)
        zmq_close(channel->socket);
    channel->socket = NULL;
}

void channel_close(struct channel *channel)
{
    local_users_stop(channel->users);
    channel_disconnect(channel);
    if (channel->authenticator)
        zmq_close(channel->authenticator);
    if (channel->context)
        zmq_ctx_term(channel->context);
    msgpack_sbuffer_destroy(&channel->encoded);
    msgpack_zone_free(channel->zone);
    *channel = (struct channel){0};
}

bool channel_send(struct channel *channel, const struct peer *peer, const struct message *message)
{
    if (!message_encode(message, &channel->encoded))
        return false;
    if (peer &&
        zmq_send(channel->socket, peer->bytes, peer->length, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
        return false;
    return zmq_send(channel->socket, channel->encoded.data, channel->encoded.size, ZMQ_DONTWAIT) >=
           0;
}

bool channel_can_send(const struct channel *channel)
{
    return get_option(channel->socket, ZMQ_EVENTS) & ZMQ_POLLOUT;
}

bool channel_check_accepted(struct channel *channel, struct error *error)
{
    try_other_family(channel);
    return handshake_check(&channel->handshake, channel->key, error);
}

static bool identify(const struct channel *channel, const zmq_msg_t *frame, struct peer *peer,
                     struct error *error)
{
    static const struct identity anyone = {.role = ROLE_ANYONE};

    if (channel->users)
        return local_users_identify(channel->users, frame, &peer->identity, error);

    const struct identity *identity =
        channel->keyring ? authenticator_identify(frame, channel->keyring) : &anyone;

    if (identity)
        peer->identity = *identity;
    return identity || error_set(error, "the key has been taken off its list");
}

static enum channel_result decode(struct channel *channel, zmq_msg_t *frame, struct peer *peer,
                                  struct message *message, struct error *error)
{
    const bool has_more = zmq_msg_more(frame);

    while (zmq_msg_more(frame) && zmq_msg_recv(frame, channel->socket, ZMQ_DONTWAIT) >= 0)
        continue;
    if (peer && !identify(channel, frame, peer, error))
        return CHANNEL_UNIDENTIFIED;
    if (has_more) {
        error_format(error, "it has more than one frame");
        return CHANNEL_MALFORMED;
    }
    switch (
        message_decode(zmq_msg_data(frame), zmq_msg_size(frame), channel->zone, message, error)) {
    case CODEC_DECODED:
        return CHANNEL_MESSAGE;
    case CODEC_OTHER_VERSION:
        return CHANNEL_OTHER_VERSION;
    default:
        return CHANNEL_MALFORMED;
    }
}

enum channel_result channel_receive(struct channel *channel, struct peer *peer,
                                    struct message *message, struct error *error)
{
    enum channel_result receipt = CHANNEL_EMPTY;
    zmq_msg_t frame;

    if (peer) {
        const int length = zmq_recv(channel->socket, peer->bytes, sizeof peer->bytes, ZMQ_DONTWAIT);

        if (length < 0)
            return CHANNEL_EMPTY;
        peer->length = (uint8_t)length;
    }
    zmq_msg_init(&frame);
    if (zmq_msg_recv(&frame, channel->socket, ZMQ_DONTWAIT) >= 0)
        receipt = decode(channel, &frame, peer, message, error);
    zmq_msg_close(&frame);
    return receipt;
}

/* zmq_poll() counts in milliseconds, and the engine's deadlines are finer than that. */
bool channel_wait(struct channel *channel, int events, int fd, int64_t deadline_ns)
{
    if (channel->users)
        local_users_poll_disconnects(channel->users);
    try_other_family(channel);
    if (channel->unreached)
        deadline_ns = clock_earlier(deadline_ns, channel->next_family_ns);

    void *const authenticator = channel->authenticator;
    const bool is_ready =
        (authenticator && authenticator_serve(authenticator, channel->keyring, channel->users)) ||
        (get_option(channel->socket, ZMQ_EVENTS) & events);
    struct pollfd polled[] = {{get_option(channel->socket, ZMQ_FD), POLLIN, 0},
                              {fd, POLLIN, 0},
                              {authenticator ? get_option(authenticator, ZMQ_FD) : -1, POLLIN, 0}};
    const int64_t wait_ns = is_ready ? 0 : clock_later(deadline_ns - clock_now_ns(), 0);
    const struct timespec timeout = clock_timespec(wait_ns);

    ppoll(polled, COUNT_OF(polled), &timeout, NULL);
    return polled[1].revents != 0;
}
