#include "plugin/transport/host/rendezvous.h"

#include "plugin/nccl/logger.h"
#include "plugin/nccl/net.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

/*
 * A host that loses power sends no reset. These notice it about two minutes after its last packet.
 */
#define KEEPALIVE_IDLE_S 60
#define KEEPALIVE_INTERVAL_S 10
#define KEEPALIVE_PROBES 6

/* NCCL does not align its handles, so this is only ever copied in and out. */
struct handle {
    struct invitation invitation;
    void *state;
};

static_assert(sizeof(struct handle) <= NCCL_HANDLE_BYTES, "the handle is too large");

static enum progress after_error(void)
{
    return errno == EAGAIN || errno == EINTR ? PROGRESS_WAITING : PROGRESS_FAILED;
}

enum progress line_send(const struct line *line, const void *data, size_t bytes,
                        size_t *moved_bytes)
{
    if (*moved_bytes < bytes) {
        const ssize_t sent =
            send(line->fd, (const char *)data + *moved_bytes, bytes - *moved_bytes, MSG_NOSIGNAL);

        if (sent < 0)
            return after_error();
        *moved_bytes += (size_t)sent;
    }
    return *moved_bytes == bytes ? PROGRESS_DONE : PROGRESS_WAITING;
}

enum progress line_receive(const struct line *line, void *data, size_t bytes, size_t *moved_bytes)
{
    if (*moved_bytes < bytes) {
        const ssize_t got = recv(line->fd, (char *)data + *moved_bytes, bytes - *moved_bytes, 0);

        if (got == 0)
            errno = ECONNRESET;
        if (got <= 0)
            return after_error();
        *moved_bytes += (size_t)got;
    }
    return *moved_bytes == bytes ? PROGRESS_DONE : PROGRESS_WAITING;
}

bool line_is_hung_up(const struct line *line)
{
    struct pollfd watch = {.fd = line->fd, .events = POLLRDHUP};

    return poll(&watch, 1, 0) == 1;
}

bool line_was_broken(const struct line *line)
{
    int number = 0;

    getsockopt(line->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    /* EPIPE is a reset that followed the peer's close. */
    return number != 0 && number != EPIPE;
}

uint16_t line_local_port(const struct line *line)
{
    union address address = {0};

    getsockname(line->fd, &address.any, &(socklen_t){sizeof address});
    return ntohs(address.v4.sin_port);
}

bool line_has_data(const struct line *line)
{
    int bytes = 0;

    return ioctl(line->fd, FIONREAD, &bytes) == 0 && bytes > 0;
}

void line_close(struct line *line)
{
    if (line->fd < 0)
        return;
    if (line->owner == getpid())
        shutdown(line->fd, SHUT_RDWR);
    close(line->fd);
    line->fd = -1;
}

/* None of the options is essential. Accepted sockets inherit them from the one that listens. */
static bool line_open(struct line *line, const union address *peer, struct error *error)
{
    const int fd = socket(peer->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    *line = (struct line){.fd = fd, .owner = getpid(), .peer = *peer};
    if (fd < 0)
        return error_set(error, "cannot make a socket: %s", strerror(errno));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    return true;
}

bool acceptor_open(struct acceptor *acceptor, const char *protocol,
                   const struct interface *interface, void *handle, struct error *error)
{
    struct invitation *invitation = &acceptor->invitation;
    socklen_t bytes = address_bytes(&interface->address);

    memset(acceptor, 0, sizeof *acceptor);
    snprintf(invitation->protocol, sizeof invitation->protocol, "%s", protocol);
    if (getrandom(&invitation->secret, sizeof invitation->secret, 0) < 0)
        return error_set(error, "cannot draw a random number: %s", strerror(errno));
    if (!line_open(&acceptor->line, &interface->address, error))
        return false;
    if (bind(acceptor->line.fd, &interface->address.any, bytes) != 0 ||
        listen(acceptor->line.fd, SOMAXCONN) != 0 ||
        getsockname(acceptor->line.fd, &invitation->address.any, &bytes) != 0) {
        error_format(error, "cannot listen on %s (%s): %s", interface->name,
                     address_format(&interface->address).text, strerror(errno));
        line_close(&acceptor->line);
        return false;
    }
    memset(handle, 0, NCCL_HANDLE_BYTES);
    memcpy(handle, invitation, sizeof *invitation);
    return true;
}

static struct caller take_caller(struct acceptor *acceptor, int index)
{
    const struct caller caller = acceptor->callers[index];

    acceptor->caller_count--;
    memmove(&acceptor->callers[index], &acceptor->callers[index + 1],
            (size_t)(acceptor->caller_count - index) * sizeof caller);
    return caller;
}

static void drop_caller(struct acceptor *acceptor, int index)
{
    struct caller caller = take_caller(acceptor, index);

    if (acceptor->dropped_callers++ == 0) {
        logger_info("dropped an unknown connection from %s to %s",
                    address_format(&caller.line.peer).text,
                    address_format(&acceptor->invitation.address).text);
    }
    line_close(&caller.line);
}

/*
 * accept() also reports the errors of a caller that was queued, which are no fault of the listener.
 */
static bool is_out_of_resources(int number)
{
    return number == EMFILE || number == ENFILE || number == ENOBUFS || number == ENOMEM;
}

static enum progress admit_caller(struct acceptor *acceptor, struct error *error)
{
    struct line line;
    socklen_t bytes = sizeof line.peer;

    line.fd = accept4(acceptor->line.fd, &line.peer.any, &bytes, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (line.fd < 0) {
        if (!is_out_of_resources(errno))
            return PROGRESS_WAITING;
        error_format(error, "cannot accept a connection on %s: %s; check `ulimit -n`",
                     address_format(&acceptor->invitation.address).text, strerror(errno));
        return PROGRESS_FAILED;
    }
    line.owner = getpid();
    if (acceptor->caller_count == MAX_CALLERS)
        drop_caller(acceptor, 0);
    acceptor->callers[acceptor->caller_count++] = (struct caller){.line = line};
    return PROGRESS_DONE;
}

static bool was_invited(const struct greeting *greeting, const struct invitation *invitation)
{
    return greeting->secret == invitation->secret &&
           memcmp(greeting->protocol, invitation->protocol, PROTOCOL_BYTES) == 0;
}

enum progress acceptor_poll(struct acceptor *acceptor, struct caller *caller, struct error *error)
{
    /* One at a time, so that each caller is heard before a later one can displace it. */
    if (admit_caller(acceptor, error) == PROGRESS_FAILED)
        return PROGRESS_FAILED;

    for (int i = 0; i < acceptor->caller_count;) {
        struct caller *each = &acceptor->callers[i];
        const enum progress heard = line_receive(&each->line, &each->greeting,
                                                 sizeof each->greeting, &each->received_bytes);

        if (heard == PROGRESS_WAITING) {
            i++;
        } else if (heard == PROGRESS_DONE && was_invited(&each->greeting, &acceptor->invitation)) {
            *caller = take_caller(acceptor, i);
            return PROGRESS_DONE;
        } else {
            drop_caller(acceptor, i);
        }
    }
    return PROGRESS_WAITING;
}

void acceptor_close(struct acceptor *acceptor)
{
    while (acceptor->caller_count > 0)
        line_close(&acceptor->callers[--acceptor->caller_count].line);
    line_close(&acceptor->line);
}

bool handle_read(const void *handle, const char *protocol, const struct interface *interface,
                 struct invitation *invitation, struct error *error)
{
    union address *address = &invitation->address;

    memcpy(invitation, handle, sizeof *invitation);
    if (strncmp(invitation->protocol, protocol, PROTOCOL_BYTES) != 0) {
        const bool is_ours = strncmp(invitation->protocol, "tactus-", strlen("tactus-")) == 0;

        return error_set(error,
                         "this rank speaks %s, and its peer %.*s; every rank must load the same "
                         "version of this plugin, with the same TACTUS_TRANSPORT",
                         protocol, PROTOCOL_BYTES,
                         is_ours ? invitation->protocol : "something else");
    }
    /* The scope of a link-local address numbers an interface of the host that wrote it. */
    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr))
        address->v6.sin6_scope_id = if_nametoindex(interface->name);
    return true;
}

void *handle_state(const void *handle)
{
    void *state;

    memcpy(&state, (const char *)handle + offsetof(struct handle, state), sizeof state);
    return state;
}

void handle_set_state(void *handle, void *state)
{
    memcpy((char *)handle + offsetof(struct handle, state), &state, sizeof state);
}

bool dialer_open(struct dialer *dialer, const struct invitation *invitation,
                 const struct retry_policy *retries, struct error *error)
{
    *dialer = (struct dialer){.retries = *retries, .greeting.secret = invitation->secret};
    memcpy(dialer->greeting.protocol, invitation->protocol, PROTOCOL_BYTES);
    return line_open(&dialer->line, &invitation->address, error);
}

static bool dial(struct dialer *dialer)
{
    const union address *peer = &dialer->line.peer;

    dialer->dialed = true;
    return connect(dialer->line.fd, &peer->any, address_bytes(peer)) == 0 || errno == EINPROGRESS;
}

bool dialer_dial_from(struct dialer *dialer, uint16_t port)
{
    /* Both families keep their port in one place. */
    union address source = {
        .v6 = {.sin6_family = dialer->line.peer.any.sa_family, .sin6_port = htons(port)}};

    /* Connections to other peers, and the agent's probes, may have the same port. */
    setsockopt(dialer->line.fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(dialer->line.fd, &source.any, address_bytes(&source)) == 0 && dial(dialer);
}

enum progress dialer_poll(const struct dialer *dialer)
{
    struct pollfd watch = {.fd = dialer->line.fd, .events = POLLOUT | POLLRDHUP};

    if (poll(&watch, 1, 0) != 1)
        return PROGRESS_WAITING;
    return watch.revents == POLLOUT ? PROGRESS_DONE : PROGRESS_FAILED;
}

static bool may_pass(int number)
{
    return number == EAGAIN || number == EINTR || number == ETIMEDOUT || number == EHOSTUNREACH ||
           number == ECONNREFUSED;
}

static bool prepare_to_redial(struct dialer *dialer, const struct fault *fault, int number)
{
    /* This returns the socket to its unconnected state, with its options and descriptor. */
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};

    if (dialer->sent_bytes > 0 || !may_pass(number) ||
        !retry_schedule(&dialer->retry, &dialer->retries) ||
        connect(dialer->line.fd, &nowhere, sizeof nowhere) != 0)
        return false;
    logger_info("%s: cannot connect yet: %s; retry %d of %d follows", fault->place,
                strerror(number), dialer->retry.count, dialer->retries.max_count);
    dialer->dialed = false;
    return true;
}

bool dialer_finish(struct dialer *dialer, struct fault *fault)
{
    enum progress progress = PROGRESS_FAILED;

    if (!dialer->dialed && !retry_is_due(&dialer->retry))
        return false;
    /* A send waits while the handshake is under way, and reports it if that fails. */
    if (dialer->dialed || dial(dialer)) {
        progress = line_send(&dialer->line, &dialer->greeting, sizeof dialer->greeting,
                             &dialer->sent_bytes);
    }
    if (progress != PROGRESS_FAILED)
        return progress == PROGRESS_DONE;

    const int number = errno;

    if (!prepare_to_redial(dialer, fault, number)) {
        fault_raise(fault, NCCL_REMOTE_ERROR,
                    "cannot connect: %s; check that the rank there is running, and that "
                    "NCCL_SOCKET_IFNAME names a network that both hosts are on",
                    strerror(number));
    }
    return false;
}
