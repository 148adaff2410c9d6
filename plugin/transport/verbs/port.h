/*
 * One active port of an RDMA card, which NCCL sees as a device. The table of devices, each listener
 * and each connection hold a reference, so that any of them may be the last to go. Any thread may
 * read a port; only the last group of its members changes.
 */
#pragma once

#include "common/nic/nic.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/verbs/memory.h"
#include "plugin/transport/verbs/settings.h"

#include <sys/types.h>

struct verbs_port {
    struct verbs_library ibv;
    struct verbs_settings settings;
    struct interface bootstrap; /* where peers meet, over TCP */
    struct ibv_context *context;
    struct ibv_pd *domain;
    struct ibv_port_attr attributes;

    struct nic nic;
    struct sysfs_text pci_path;
    int port_of_card; /* counts on across the functions of one card */
    uint64_t guid;
    int speed_mbps;
    int max_queue_pairs;
    int pointer_support;
    pid_t owner;

    int references;
    bool has_warned_of_class;
    struct verbs_registry registry;
};

struct verbs_port *verbs_port_hold(struct verbs_port *port);
void verbs_port_release(struct verbs_port *port);

/* True in a forked child, which must leave the parent's verbs objects alone. */
bool verbs_port_is_inherited(const struct verbs_port *port);

bool verbs_port_is_roce(const struct verbs_port *port);
uint32_t verbs_port_goodput_ppm(const struct verbs_port *port);
