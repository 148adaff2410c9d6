/* Asks the kernel which user is at the other end of a local connection. One thread. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct socket_owners {
    int table_fd; /* toward the kernel's table of TCP sockets, or -1 */
    uint32_t question_count;
    uid_t unmapped_uid; /* what every user outside our user namespace appears as, or -1 */
};

/* Call socket_owners_close() whether or not this succeeds. */
bool socket_owners_open(struct socket_owners *owners, bool needs_tcp, struct error *error);
void socket_owners_close(struct socket_owners *owners);

/* `fd` is an accepted Unix or loopback TCP socket. Fails wherever the answer is not certain. */
bool socket_owners_find(struct socket_owners *owners, int fd, uid_t *uid, struct error *error);

/* Whether it is our own user, or root. */
bool socket_owner_is_trusted(uid_t uid);
