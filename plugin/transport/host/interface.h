/*
 * The IP interfaces that a job uses, chosen as NCCL chooses them, so that one set of variables
 * serves NCCL's bootstrap and our transports: NCCL_SOCKET_IFNAME, NCCL_SOCKET_FAMILY and
 * NCCL_COMM_ID. For set-up only.
 */
#pragma once

#include "common/base/error.h"
#include "plugin/transport/host/address.h"

#include <ifaddrs.h>
#include <net/if.h>

/* NCCL's own limit. */
#define MAX_INTERFACES 16

struct interface {
    char name[IF_NAMESIZE];
    union address address;
};

struct interfaces {
    int count;
    struct interface items[MAX_INTERFACES];
};

/* Both fail where no interface qualifies. The first asks the kernel for the candidates. */
bool interfaces_find(struct interfaces *chosen, struct error *error);
bool interfaces_choose(const struct ifaddrs *candidates, struct interfaces *chosen,
                       struct error *error);

/* In bytes; 0 where the kernel will not say. */
int interface_mtu(const struct interface *interface);
