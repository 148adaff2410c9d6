#include "common/rpc/authenticator.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define ZAP_DOMAIN "tactus"

/* Handshakes answered at a time, so that many new connections do not delay orders. */
#define MAX_ANSWERS 256

/* The frames of a request, in order. */
enum {
    FRAME_VERSION,
    FRAME_REQUEST_ID,
    FRAME_DOMAIN,
    FRAME_ADDRESS,
    FRAME_ROUTING_ID,
    FRAME_MECHANISM,
    FRAME_KEY,
    FRAMES,
};

struct frame {
    char bytes[64]; /* cut to this, and terminated */
    int length;     /* as it came */
};

static bool demand_keys(void *socket, const struct keyring *keyring)
{
    const int yes = 1;

    return zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, keyring->own.secret_key, KEY_BYTES) == 0;
}

void *authenticator_start(void *context, void *socket, const struct keyring *keyring,
                          struct error *error)
{
    void *handler = zmq_socket(context, ZMQ_REP);
    const int linger_ms = 0;

    if (handler && zmq_setsockopt(handler, ZMQ_LINGER, &linger_ms, sizeof linger_ms) == 0 &&
        zmq_bind(handler, ZAP_ENDPOINT) == 0 &&
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN, strlen(ZAP_DOMAIN)) == 0 &&
        (!keyring || demand_keys(socket, keyring)))
        return handler;
    error_format(error, "cannot start to check %s: %s", keyring ? "keys" : "users",
                 !keyring || zmq_has("curve") ? zmq_strerror(errno)
                                              : "this libzmq was built without CURVE");
    if (handler)
        zmq_close(handler);
    return NULL;
}

/* False where none is waiting. Frames that it lacks are left empty. */
static bool receive_request(void *handler, struct frame frames[FRAMES])
{
    int has_more = 1;
    size_t option_bytes = sizeof has_more;

    for (size_t i = 0; has_more; i++) {
        struct frame frame = {0};

        frame.length = zmq_recv(handler, frame.bytes, sizeof frame.bytes - 1, ZMQ_DONTWAIT);
        if (frame.length < 0)
            return false;
        if (i < FRAMES)
            frames[i] = frame;
        zmq_getsockopt(handler, ZMQ_RCVMORE, &has_more, &option_bytes);
    }
    return true;
}

/* `user_id` is NULL to refuse. */
static void answer(void *handler, const struct frame frames[FRAMES], const char *user_id)
{
    const char *const reply[] = {"1.0", frames[FRAME_REQUEST_ID].bytes, user_id ? "200" : "400", "",
                                 user_id ? user_id : ""};

    for (size_t i = 0; i < sizeof reply / sizeof *reply; i++)
        zmq_send(handler, reply[i], strlen(reply[i]), ZMQ_DONTWAIT | ZMQ_SNDMORE);
    zmq_send(handler, "", 0, ZMQ_DONTWAIT); /* no metadata */
}

/* The user id is the key itself, so that each message is checked against the list as it is then. */
static void answer_key(void *handler, const struct frame frames[FRAMES],
                       const struct keyring *keyring)
{
    const uint8_t *key = (const uint8_t *)frames[FRAME_KEY].bytes;
    const bool is_allowed = strcmp(frames[FRAME_MECHANISM].bytes, "CURVE") == 0 &&
                            frames[FRAME_KEY].length == KEY_BYTES && keyring_find(keyring, key);
    char user_id[2 * KEY_BYTES + 1];

    sodium_bin2hex(user_id, sizeof user_id, key, KEY_BYTES);
    if (!is_allowed)
        log_warning(keyring->log, "refused %s: its key is not on the list: %s",
                    frames[FRAME_ADDRESS].bytes, user_id);
    answer(handler, frames, is_allowed ? user_id : NULL);
}

/*
 * A connection that was reset before it was accepted has no address. ZeroMQ then notes no
 * descriptor for it, and would accept one that the peer claims.
 */
static void answer_local(void *handler, const struct frame frames[FRAMES],
                         struct local_users *users)
{
    char user_id[24];

    snprintf(user_id, sizeof user_id, "%" PRIu64, local_users_next_serial(users));
    answer(handler, frames, frames[FRAME_ADDRESS].length > 0 ? user_id : NULL);
}

bool authenticator_serve(void *authenticator, const struct keyring *keyring,
                         struct local_users *users)
{
    for (int i = 0; i < MAX_ANSWERS; i++) {
        struct frame frames[FRAMES] = {0};

        if (!receive_request(authenticator, frames))
            return false;
        if (keyring)
            answer_key(authenticator, frames, keyring);
        else
            answer_local(authenticator, frames, users);
    }
    return true;
}

/* A peer can send a property of the same name, but ZeroMQ lets the handler's stand. */
const struct identity *authenticator_identify(const zmq_msg_t *frame, const struct keyring *keyring)
{
    const char *user_id = zmq_msg_gets(frame, "User-Id");
    uint8_t key[KEY_BYTES];
    size_t count = 0;

    if (!user_id ||
        sodium_hex2bin(key, sizeof key, user_id, strlen(user_id), NULL, &count, NULL) != 0 ||
        count != KEY_BYTES)
        return NULL;
    return keyring_find(keyring, key);
}
