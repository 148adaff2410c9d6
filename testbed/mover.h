/*
 * One host's TCP connection to a stand-in storage server, over which it reads or writes real bytes,
 * paced through the public API. A mover takes a process of its own, and ends with it.
 */
#pragma once

#include "testbed/network.h"

struct mover {
    const struct access *access;
    const char *server_name;
    int fd; /* -1 where the host is its own server */
    int server_fd;
};

/* Leaves this thread on the host, and another on the server. The mover must not move afterwards. */
bool mover_open(struct mover *mover, const struct network *network, const struct access *access,
                uint32_t host, const char *job_name, struct error *error);

struct haul {
    int64_t due_ns;     /* or NEVER_NS */
    int64_t give_up_ns; /* likewise. A mover that has given up is of no more use. */
    uint64_t moved_bytes;
};

/* One transfer: waits for its files to open, and moves its bytes. */
bool mover_haul(const struct mover *mover, struct haul *haul, struct error *error);
