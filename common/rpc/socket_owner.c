#include "common/rpc/socket_owner.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The kernel's own default, for where /proc does not say. */
#define USUAL_OVERFLOW_UID 65534

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_storage room;
};

/* The number at this place, from 0, on the file's first line. */
static unsigned long read_number(const char *path, int place, unsigned long otherwise)
{
    FILE *file = fopen(path, "re");
    char line[64];
    char *rest = file ? fgets(line, sizeof line, file) : NULL;
    unsigned long number = otherwise;

    for (int i = 0; rest && i <= place; i++)
        number = strtoul(rest, &rest, 10);
    if (file)
        fclose(file);
    return number;
}

bool socket_owners_open(struct socket_owners *owners, bool needs_tcp, struct error *error)
{
    const bool maps_every_user = read_number("/proc/self/uid_map", 2, 0) == UINT32_MAX;

    *owners = (struct socket_owners){
        .table_fd =
            needs_tcp ? socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG) : -1,
        .unmapped_uid = maps_every_user ? (uid_t)-1
                                        : (uid_t)read_number("/proc/sys/kernel/overflowuid", 0,
                                                             USUAL_OVERFLOW_UID),
    };
    return !needs_tcp || owners->table_fd >= 0 ||
           error_set(error, "the kernel's table of sockets cannot be asked: %s", strerror(errno));
}

void socket_owners_close(struct socket_owners *owners)
{
    if (owners->table_fd >= 0)
        close(owners->table_fd);
    owners->table_fd = -1;
}

static void put_end(const union address *end, __be32 words[4], __be16 *port)
{
    if (end->any.sa_family == AF_INET) {
        words[0] = end->v4.sin_addr.s_addr;
        *port = end->v4.sin_port;
    } else {
        memcpy(words, &end->v6.sin6_addr, sizeof end->v6.sin6_addr);
        *port = end->v6.sin6_port;
    }
}

/* The kernel has answered by the time that send() returns. Leaves a failure's reason in errno. */
static bool ask_table(struct socket_owners *owners, const union address *near,
                      const union address *far, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, ++owners->question_count, 0},
        {.sdiag_family = (uint8_t)far->any.sa_family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_states = 1 << TCP_ESTABLISHED,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    struct {
        struct nlmsghdr head;
        union {
            struct inet_diag_msg found;
            struct nlmsgerr failure;
        };
    } answer = {0};

    put_end(far, question.body.id.idiag_src, &question.body.id.idiag_sport);
    put_end(near, question.body.id.idiag_dst, &question.body.id.idiag_dport);
    if (send(owners->table_fd, &question, sizeof question, 0) < 0)
        return false;
    while (answer.head.nlmsg_seq != question.head.nlmsg_seq) {
        if (recv(owners->table_fd, &answer, sizeof answer, MSG_DONTWAIT) < 0)
            return false;
    }
    if (answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = -answer.failure.error;
        return false;
    }
    *found = answer.found;
    return true;
}

static bool find_far_end(int fd, union address *far)
{
    return getpeername(fd, &far->any, &(socklen_t){sizeof *far}) == 0;
}

static bool find_tcp_owner(struct socket_owners *owners, int fd, const union address *near,
                           uid_t *uid, struct error *error)
{
    union address far = {0};
    struct inet_diag_msg found;

    if (!find_far_end(fd, &far))
        return error_set(error, "its connection has closed");
    if (!ask_table(owners, near, &far, &found))
        return error_set(error, "this host's table of TCP sockets does not show it: %s",
                         strerror(errno));
    /*
     * The table shows a closed socket as root's, and for one that has gone it may give a listener
     * on the same port. After a reset, which our own end would show, the port may be another's.
     */
    if (found.idiag_state != TCP_ESTABLISHED || found.idiag_inode == 0 || !find_far_end(fd, &far))
        return error_set(error, "its connection has closed");
    *uid = found.idiag_uid;
    return true;
}

static bool find_unix_owner(int fd, uid_t *uid, struct error *error)
{
    struct ucred credentials;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials}) !=
        0)
        return error_set(error, "its socket has no credentials: %s", strerror(errno));
    *uid = credentials.uid;
    return true;
}

bool socket_owners_find(struct socket_owners *owners, int fd, uid_t *uid, struct error *error)
{
    union address near = {0};

    if (getsockname(fd, &near.any, &(socklen_t){sizeof near}) != 0)
        return error_set(error, "its connection has closed");
    if (!(near.any.sa_family == AF_UNIX ? find_unix_owner(fd, uid, error)
                                        : find_tcp_owner(owners, fd, &near, uid, error)))
        return false;
    return *uid != owners->unmapped_uid ||
           error_set(
               error,
               "it appears as user %u, as does everyone outside the scheduler's user namespace",
               (unsigned)*uid);
}

bool socket_owner_is_trusted(uid_t uid)
{
    return uid == geteuid() || uid == 0;
}
