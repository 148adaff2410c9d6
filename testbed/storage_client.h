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

/* Moves this thread to the host's namespace, and starts a thread in the server's. That thread
 * points at the struct, which must stay where it is.
 */
bool storage_client_open(struct storage_client *client, const struct network *network,
                         const struct access *access, uint32_t host, const char *job_name,
                         struct error *error);

struct storage_transfer {
    int64_t due_ns;     /* or NEVER_NS */
    int64_t give_up_ns; /* or NEVER_NS. A client that gave up cannot be used again. */
    uint64_t moved_bytes;
};

/* One transfer: waits for its files to open, and moves its bytes. */
bool storage_client_transfer(const struct storage_client *client, struct storage_transfer *move,
                             struct error *error);
