#include "common/gate/doorbell.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEFAULT_PATH "/run/tactus/agent.sock"

/* Packets taken in one call, so that a process that rings without pause cannot keep the agent. */
#define MAX_PACKETS 64

/* One byte, and room for exactly one descriptor. */
struct packet {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void packet_init(struct packet *packet)
{
    *packet = (struct packet){
        .data = {&packet->byte, 1},
        .header = {.msg_iov = &packet->data,
                   .msg_iovlen = 1,
                   .msg_control = packet->control,
                   .msg_controllen = CMSG_LEN(sizeof(int))},
    };
}

const char *doorbell_path(void)
{
    const char *path = getenv("TACTUS_AGENT");

    return path && *path ? path : DEFAULT_PATH;
}

bool doorbell_address(const char *path, struct sockaddr_un *address, unsigned *length,
                      struct error *error)
{
    const size_t path_length = strlen(path);

    if (path_length == 0 || path_length >= sizeof address->sun_path)
        return error_set(error, "the socket path \"%s\" must be 1 to %zu bytes long", path,
                         sizeof address->sun_path - 1);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, path, path_length);
    if (path[0] == '@')
        address->sun_path[0] = '\0';
    *length = (unsigned)(offsetof(struct sockaddr_un, sun_path) + path_length);
    return true;
}

static bool send_page(int socket_fd, int page_fd)
{
    struct packet packet;

    packet_init(&packet);

    struct cmsghdr *rights = (struct cmsghdr *)packet.control;

    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof page_fd);
    memcpy(CMSG_DATA(rights), &page_fd, sizeof page_fd);
    return sendmsg(socket_fd, &packet.header, MSG_NOSIGNAL) == 1;
}

static bool is_own_user(int socket_fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
        return false;
    if (peer.uid == geteuid())
        return true;
    errno = EPERM;
    return false;
}

static int connect_and_send(const char *path, int page_fd, bool trusts_any_user,
                            struct error *error)
{
    struct sockaddr_un address;
    unsigned length;

    if (!doorbell_address(path, &address, &length, error))
        return -1;

    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, length) == 0 &&
        (trusts_any_user || is_own_user(fd)) && send_page(fd, page_fd))
        return fd;
    error_format(error, "no agent answers at %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

int doorbell_connect(const char *path, int page_fd, struct error *error)
{
    return connect_and_send(path, page_fd, true, error);
}

int doorbell_connect_own(const char *path, int page_fd, struct error *error)
{
    return connect_and_send(path, page_fd, false, error);
}

bool doorbell_ring(int socket_fd)
{
    return send(socket_fd, "", 1, MSG_NOSIGNAL) == 1 || errno == EAGAIN || errno == EINTR ||
           errno == ENOBUFS;
}

bool doorbell_answer(int socket_fd, int *page_fd)
{
    *page_fd = -1;
    for (int i = 0; i < MAX_PACKETS; i++) {
        struct packet packet;

        packet_init(&packet);

        const ssize_t length = recvmsg(socket_fd, &packet.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

        if (length < 0)
            return errno == EAGAIN || errno == EINTR;

        const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet.header);

        if (rights && rights->cmsg_type == SCM_RIGHTS &&
            rights->cmsg_len == CMSG_LEN(sizeof *page_fd)) {
            memcpy(page_fd, CMSG_DATA(rights), sizeof *page_fd);
            return true;
        }
        if (length == 0)
            return false;
    }
    return true;
}
