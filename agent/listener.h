/*
 * The agent's Unix socket and the processes that are connected to it (common/gate/doorbell.h).
 * It tells the host when one comes, rings or goes. One thread may use a listener.
 */
#pragma once

#include "agent/host.h"
#include "common/base/log.h"

struct listener;

/* A private listener serves only this user's processes. The path and host must outlive it. */
struct listener *listener_create(const char *path, bool is_private, struct host *host,
                                 struct log *log, struct error *error);

/* Detaches every process and removes the socket. */
void listener_destroy(struct listener *listener, int64_t now_ns);

/* Readable when listener_serve() has work. */
int listener_fd(const struct listener *listener);

/* Makes listener_fd() readable whenever `fd` is, too. */
bool listener_also_watch(struct listener *listener, int fd, struct error *error);

/* Returns whether a descriptor given to listener_also_watch() is readable. */
bool listener_serve(struct listener *listener, int64_t now_ns);

/* For the child of a fork(): closes the sockets, and touches nothing else. */
void listener_disown(const struct listener *listener);
