/*
 * The doorbell: the Unix socket from a training process to its host's agent.
 *
 * The first packet carries the descriptor of the process's page. Each later one says only "look
 * at the page", and closing the socket says that the process has gone. Nothing comes back, and
 * no call here blocks or raises SIGPIPE.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"

#include <sys/un.h>

/* How often a process checks that it has an agent, at a cost that no job can measure. */
#define DOORBELL_CHECK_NS (500 * MILLISECOND_NS)

/* TACTUS_AGENT, or the default where that is unset. */
const char *doorbell_path(void);

/* A path that starts with '@' names an abstract socket. */
bool doorbell_address(const char *path, struct sockaddr_un *address, unsigned *length,
                      struct error *error);

/* Connects and hands over the page. Returns the socket, or -1. */
int doorbell_connect(const char *path, int page_fd, struct error *error);

/* The same, but only to a listener of our own user: anybody can take an abstract socket's name. */
int doorbell_connect_own(const char *path, int page_fd, struct error *error);

/* False when the agent has gone. A frozen agent's full socket is no failure. */
bool doorbell_ring(int socket_fd);

/*
 * The agent's side: takes the packets that are waiting, up to a bound. Sets `*page_fd` to a
 * descriptor that came with them, which the caller closes, or to -1. False when the process has
 * gone.
 */
bool doorbell_answer(int socket_fd, int *page_fd);
