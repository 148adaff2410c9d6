/*
 * One host's TCP connection to a stand-in storage server, over which it reads or writes real bytes,
 * paced through the public API. A client takes a process of its own, and ends with it.
 */
#pragma once

#include "testbed/network.h"

struct storage_client {
    const struct access *access;
    const char *server_name;
    int fd; /* -1 where the host is its own server */
    int server_fd;
};

/* Leaves this thread on the host, and another on the server. The client must not move afterwards.
 */
bool storage_client_open(struct storage_client *client, const struct network *network,
                         const struct access *access, uint32_t host, const char *job_name,
                         struct error *error);

struct storage_transfer {
    int64_t due_ns;     /* or NEVER_NS */
    int64_t give_up_ns; /* likewise. A client that has given up is of no more use. */
    uint64_t moved_bytes;
};

/* One transfer: waits for its files to open, and moves its bytes. */
bool storage_client_transfer(const struct storage_client *client, struct storage_transfer *move,
                             struct error *error);
