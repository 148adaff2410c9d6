#include "common/rpc/handshake.h"

#include <stdio.h>
#include <string.h>
#include <zmq.h>

/* A scheduler that cannot decrypt our greeting just hangs up. One that dies does so only once. */
#define TELLING_HANG_UPS 3

#define WATCHED_EVENTS                                                            \
    (ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |            \
     ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | \
     ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED)

static bool offer(void *socket, const struct key *key)
{
    return zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, key->scheduler_key, KEY_BYTES) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, key->public_key, KEY_BYTES) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, key->secret_key, KEY_BYTES) == 0;
}

bool handshake_begin(struct handshake *handshake, void *context, void *socket,
                     const struct key *key)
{
    /* ZeroMQ's thread blocks on a monitor that is full, so the queue is unbounded, and we drain it.
     */
    const int zero = 0;
    char endpoint[48];

    snprintf(endpoint, sizeof endpoint, "inproc://handshake-%u", ++handshake->watch_count);
    handshake->monitor = zmq_socket(context, ZMQ_PAIR);
    return handshake->monitor && (!key || offer(socket, key)) &&
           zmq_setsockopt(handshake->monitor, ZMQ_RCVHWM, &zero, sizeof zero) == 0 &&
           zmq_setsockopt(handshake->monitor, ZMQ_LINGER, &zero, sizeof zero) == 0 &&
           zmq_socket_monitor(socket, endpoint, WATCHED_EVENTS) == 0 &&
           zmq_connect(handshake->monitor, endpoint) == 0;
}

void handshake_end(struct handshake *handshake, void *socket)
{
    if (!handshake->monitor)
        return;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(handshake->monitor);
    *handshake = (struct handshake){.watch_count = handshake->watch_count};
}

/* An event is two frames: its number and a value, and then the endpoint. */
static bool take_event(struct handshake *handshake)
{
    uint16_t event;
    uint32_t value;
    char frame[sizeof event + sizeof value];

    if (zmq_recv(handshake->monitor, frame, sizeof frame, ZMQ_DONTWAIT) < 0)
        return false;
    memcpy(&event, frame, sizeof event);
    memcpy(&value, frame + sizeof event, sizeof value);
    zmq_recv(handshake->monitor, frame, sizeof frame, ZMQ_DONTWAIT);
    if (event == ZMQ_EVENT_CONNECTED) {
        handshake->has_connected = true;
    } else if (event == ZMQ_EVENT_CONNECT_RETRIED) {
        handshake->has_failed_to_connect = true;
    } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        handshake->refusal = HANDSHAKE_NOT_REFUSED;
        handshake->hang_up_count = 0;
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        handshake->refusal = HANDSHAKE_UNLISTED;
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL &&
               value == ZMQ_PROTOCOL_ERROR_ZMTP_MECHANISM_MISMATCH) {
        handshake->refusal = HANDSHAKE_MISMATCHED;
    } else {
        handshake->hang_up_count++;
    }
    return true;
}

static void take_events(struct handshake *handshake)
{
    while (handshake->monitor && take_event(handshake))
        continue;
}

bool handshake_is_unreachable(struct handshake *handshake)
{
    take_events(handshake);
    return handshake->has_failed_to_connect && !handshake->has_connected;
}

bool handshake_check(struct handshake *handshake, const struct key *key, struct error *error)
{
    take_events(handshake);
    if (handshake->refusal == HANDSHAKE_NOT_REFUSED && handshake->hang_up_count < TELLING_HANG_UPS)
        return true;
    if (!key)
        return error_set(error, "it wants a key; give one with --keys or, to a job, TACTUS_KEYS");

    const struct identity_label label = identity_label(&key->identity);

    if (handshake->refusal == HANDSHAKE_UNLISTED)
        return error_set(error,
                         "the key \"%s\" is not on its list; put that key's .pub file in the "
                         "scheduler's " KEY_ALLOWED_FOLDER "/ and send it SIGHUP",
                         label.text);
    if (handshake->refusal == HANDSHAKE_MISMATCHED)
        return error_set(error, "it runs without keys; start it with --keys, or leave out the key");
    return error_set(error,
                     "the key \"%s\" was made for another scheduler, or this one runs without "
                     "keys; use a key from the folder that its --keys names",
                     label.text);
}
