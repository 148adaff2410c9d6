/*
 * How the two ends of a connection meet, over TCP and without ever blocking.
 *
 * The listening end (an acceptor) writes its address and a random secret into NCCL's handle, as an
 * invitation. The connecting end (a dialer) connects to that address and sends a greeting that
 * repeats the secret. An accepted socket is a caller until it has greeted. Callers without the
 * secret, such as port scanners and the ranks of an earlier job, are dropped.
 *
 * Every socket is non-blocking and closed on exec. One thread at a time may use each object.
 */
#pragma once

#include "plugin/transport/host/fault.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/retry.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Room for a protocol's name and version, such as "tactus-tcp/1". */
#define PROTOCOL_BYTES 16

/* Room in a greeting for what the transport wants to tell its peer. */
#define GREETING_PAYLOAD_BYTES 48

/* Callers that have yet to greet. One more displaces the oldest, so silent ones shut nobody out. */
#define MAX_CALLERS 16

enum progress {
    PROGRESS_WAITING,
    PROGRESS_DONE,
    PROGRESS_FAILED,
};

/* A TCP socket. Only the process that made it may end its connection, and not a forked child. */
struct line {
    int fd; /* -1 when closed */
    pid_t owner;
    union address peer;
};

struct invitation {
    char protocol[PROTOCOL_BYTES];
    uint64_t secret;
    union address address;
};

struct greeting {
    char protocol[PROTOCOL_BYTES];
    uint64_t secret;
    unsigned char payload[GREETING_PAYLOAD_BYTES];
};

struct caller {
    struct line line;
    size_t received_bytes;
    struct greeting greeting;
};

struct acceptor {
    struct line line;
    struct invitation invitation;
    uint64_t dropped_callers;
    int caller_count;
    struct caller callers[MAX_CALLERS];
};

struct dialer {
    struct line line;
    bool dialed;
    struct retry_policy retries;
    struct retry retry;
    size_t sent_bytes;
    struct greeting greeting;
};

/* Both continue from `*moved_bytes`. A failure leaves the reason in errno. */
enum progress line_send(const struct line *line, const void *data, size_t bytes,
                        size_t *moved_bytes);
enum progress line_receive(const struct line *line, void *data, size_t bytes, size_t *moved_bytes);

/* Whether the peer has closed its end or been lost, even if data is still there to read. */
bool line_is_hung_up(const struct line *line);

/* Of a line that is hung up: whether it timed out or was reset, and not closed. Ask only once. */
bool line_was_broken(const struct line *line);

/* 0 where it has none. */
uint16_t line_local_port(const struct line *line);

/* Whether there is something to read. Unlike a read, it leaves a broken line's error in place. */
bool line_has_data(const struct line *line);

/* Ends the connection even where forked children hold the socket. In a child, only lets go. */
void line_close(struct line *line);

/* Listens on the interface and writes the invitation into NCCL's handle. */
bool acceptor_open(struct acceptor *acceptor, const char *protocol,
                   const struct interface *interface, void *handle, struct error *error);

/* When done, `*caller` has greeted with the secret, and its line is yours to close. */
enum progress acceptor_poll(struct acceptor *acceptor, struct caller *caller, struct error *error);

void acceptor_close(struct acceptor *acceptor);

/* Fails on the handle of any other transport. `interface` is the one that we will dial from. */
bool handle_read(const void *handle, const char *protocol, const struct interface *interface,
                 struct invitation *invitation, struct error *error);

/* What `connect` keeps in a handle that handle_read() took, between calls; at first NULL. */
void *handle_state(const void *handle);
void handle_set_state(void *handle, void *state);

/* Makes the socket. Its options and the greeting's payload may be set before it dials. */
bool dialer_open(struct dialer *dialer, const struct invitation *invitation,
                 const struct retry_policy *retries, struct error *error);

/* Dials now, from that source port, without greeting. False where the port cannot be had. */
bool dialer_dial_from(struct dialer *dialer, uint16_t port);

/* How that is going. */
enum progress dialer_poll(const struct dialer *dialer);

/*
 * True once the greeting is sent, whether or not the peer has accepted yet. It dials again after
 * the failures that NCCL treats as transient.
 */
bool dialer_finish(struct dialer *dialer, struct fault *fault);
