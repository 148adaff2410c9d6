/*
 * Sends probes from ordinary sockets, which needs no privilege. A probe is a TCP SYN or an empty
 * datagram, and the kernel puts the switch's ICMP answer in that socket's error queue.
 */
#pragma once

#include "agent/paths/prober.h"
#include "common/base/error.h"
#include "common/base/map.h"

struct socket_prober {
    struct prober prober; /* first, so that it leads back here */
    int epoll_fd;         /* readable when an answer may have come */
    int fds[PROBE_SLOTS];
    struct map interfaces; /* their numbers, by source address */
};

/* Close it only if this succeeds. */
bool socket_prober_open(struct socket_prober *own, struct error *error);
void socket_prober_close(struct socket_prober *own);

/* Gives one answer, as discovery_take_answer() takes it. End that probe before the next call. */
bool socket_prober_next_answer(const struct socket_prober *own, uint32_t *slot, uint64_t *hop);
