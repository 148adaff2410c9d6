#include "testbed/storage_client.h"

#include "sim/scenario/access.h"
#include "testbed/daemons.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <tactus/client.h>
#include <unistd.h>

/* The same as a rank's socket, so that an unpaced transfer gets the share of one connection. */
#define BUFFER_BYTES 256000
#define CONGESTION "cubic"

#define PIECE_BYTES 32768

/* A read asks for its pieces, as a file system's client does, and so far ahead of their arrival. */
#define READAHEAD_BYTES (UINT64_C(16) * PIECE_BYTES)

static _Thread_local char piece[PIECE_BYTES];

static size_t next_piece_bytes(uint64_t left_bytes)
{
    return left_bytes < PIECE_BYTES ? (size_t)left_bytes : PIECE_BYTES;
}

static bool send_all(int fd, const void *data, size_t bytes)
{
    return send(fd, data, bytes, MSG_NOSIGNAL) == (ssize_t)bytes;
}

static bool receive_all(int fd, void *data, size_t bytes)
{
    return recv(fd, data, bytes, MSG_WAITALL) == (ssize_t)bytes;
}

static bool serve_piece(int fd)
{
    uint32_t bytes;

    return receive_all(fd, &bytes, sizeof bytes) && send_all(fd, piece, next_piece_bytes(bytes));
}

/* One byte says that all of it has arrived. */
static bool serve_write(int fd, uint64_t bytes)
{
    for (; bytes > 0; bytes -= next_piece_bytes(bytes)) {
        if (!receive_all(fd, piece, next_piece_bytes(bytes)))
            return false;
    }
    return send_all(fd, piece, 1);
}

/* The server knows nothing of Tactus. */
static void *serve(void *argument)
{
    const struct storage_client *client = argument;
    const int fd = client->server_fd;

    while (client->access->is_write ? serve_write(fd, client->access->bytes) : serve_piece(fd)) {
    }
    close(fd);
    return NULL;
}

/* What the kernel refuses stays as it was. An accepted socket inherits all this. */
static bool open_socket(const struct network *network, uint32_t node, int *fd, struct error *error)
{
    if (!network_enter(network, node, error))
        return false;
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return error_set(error, "cannot open a socket: %s", strerror(errno));
    setsockopt(*fd, SOL_SOCKET, SO_SNDBUF, &(int){BUFFER_BYTES}, sizeof(int));
    setsockopt(*fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){PIECE_BYTES}, sizeof(int));
    setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(*fd, IPPROTO_TCP, TCP_CONGESTION, CONGESTION, sizeof CONGESTION - 1);
    return true;
}

static bool join(struct storage_client *client, int listener, uint32_t server, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = network_address(server, 0)};
    socklen_t length = sizeof address;

    if (bind(listener, &address, length) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, &address, &length) == 0 && connect(client->fd, &address, length) == 0)
        client->server_fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return client->server_fd >= 0 ||
           error_set(error, "cannot connect to %s: %s", client->server_name, strerror(errno));
}

bool storage_client_open(struct storage_client *client, const struct network *network,
                         const struct access *access, uint32_t host, const char *job_name,
                         struct error *error)
{
    const struct layout *layout = network->layout;
    const uint32_t server = layout_find_node(layout, access->server);
    const uint32_t node = layout_find_node(layout, host);
    int listener;
    pthread_t thread;

    *client = (struct storage_client){access, layout->fabric->nodes[access->server].name, -1, -1};
    if (node == server)
        return true;
    if (setenv("TACTUS_JOB", job_name, 1) != 0 ||
        setenv("TACTUS_AGENT", daemons_agent_socket(node).text, 1) != 0 ||
        unsetenv("TACTUS_SCHEDULER") != 0)
        return error_no_memory(error);
    if (!open_socket(network, server, &listener, error))
        return false;

    const bool is_joined =
        open_socket(network, node, &client->fd, error) && join(client, listener, server, error);

    close(listener);
    if (!is_joined)
        return false;

    const int failure = pthread_create(&thread, NULL, serve, client);

    return failure == 0 ? pthread_detach(thread) == 0
                        : error_set(error, "cannot start a thread: %s", strerror(failure));
}

/* NULL, which is never held, for a transfer that is not coordinated. */
static struct tactus_transfer *announce(const struct storage_client *client, int64_t due_ns)
{
    const struct access *access = client->access;

    if (!access->is_coordinated)
        return NULL;
    return tactus_transfer_begin(client->server_name, access->is_write ? TACTUS_WRITE : TACTUS_READ,
                                 access->bytes,
                                 due_ns == NEVER_NS ? 0 : clock_later(due_ns - clock_now_ns(), 1));
}

/* Takes what has arrived, and waits until that is at least so much of the transfer. */
static bool collect(int fd, struct storage_transfer *move, uint64_t min_bytes)
{
    for (;;) {
        const bool must_wait = move->moved_bytes < min_bytes;
        const ssize_t count = recv(fd, piece, sizeof piece, must_wait ? 0 : MSG_DONTWAIT);

        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        move->moved_bytes += (uint64_t)count;
    }
}

static bool read_paced(const struct storage_client *client, struct tactus_transfer *transfer,
                       struct storage_transfer *move)
{
    const uint64_t total_bytes = client->access->bytes;

    for (uint64_t asked_bytes = 0; asked_bytes < total_bytes;) {
        if (clock_now_ns() >= move->give_up_ns)
            return true;

        const uint32_t bytes =
            (uint32_t)tactus_transfer_pace(transfer, next_piece_bytes(total_bytes - asked_bytes));

        tactus_transfer_moved(transfer, bytes);
        asked_bytes += bytes;
        if (!send_all(client->fd, &bytes, sizeof bytes) ||
            !collect(client->fd, move,
                     asked_bytes > READAHEAD_BYTES ? asked_bytes - READAHEAD_BYTES : 0))
            return false;
    }
    return collect(client->fd, move, total_bytes);
}

static bool write_paced(const struct storage_client *client, struct tactus_transfer *transfer,
                        struct storage_transfer *move)
{
    const uint64_t total_bytes = client->access->bytes;

    while (move->moved_bytes < total_bytes) {
        if (clock_now_ns() >= move->give_up_ns)
            return true;

        const size_t bytes =
            tactus_transfer_pace(transfer, next_piece_bytes(total_bytes - move->moved_bytes));

        if (!send_all(client->fd, piece, bytes))
            return false;
        tactus_transfer_moved(transfer, bytes);
        move->moved_bytes += bytes;
    }
    return receive_all(client->fd, piece, 1);
}

bool storage_client_transfer(const struct storage_client *client, struct storage_transfer *move,
                             struct error *error)
{
    const int64_t open_ns = clock_now_ns() + access_opening_ns(client->access);

    clock_sleep_until(clock_earlier(open_ns, move->give_up_ns));
    if (open_ns >= move->give_up_ns)
        return true;
    if (client->fd < 0) {
        move->moved_bytes = client->access->bytes;
        return true;
    }

    struct tactus_transfer *transfer = announce(client, move->due_ns);
    const bool is_sound = client->access->is_write ? write_paced(client, transfer, move)
                                                   : read_paced(client, transfer, move);

    tactus_transfer_finish(transfer);
    return is_sound || error_set(error, "lost the connection to %s", client->server_name);
}
