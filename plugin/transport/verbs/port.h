/*
 * One active port of an RDMA card, which NCCL sees as a device. The table of devices, each listener
 * and each connection hold a reference, so that any of them may be the last to go. Any thread may
 * read a port; only the last group of its members changes.
 */
#pragma once

#include "common/nic/nic.h"
#include "common/nic/verbs_library.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/retry.h"
#include "plugin/transport/verbs/gid.h"

#include <pthread.h>
#include <sys/types.h>

/* NCCL's own limit. */
#define MAX_PORTS 32

/* NCCL's variables, named after them. */
struct verbs_settings {
    uint8_t timeout;
    uint8_t retry_count;
    uint16_t partition_index;
    /* Each is NCCL_UNSET, or overrides the communicator's traffic class. */
    int traffic_class;
    int service_level;
    int offer_traffic_class;
    bool relaxes_ordering;
    bool flushes;
    bool uses_ece;
    bool retries_every_error; /* of a change of state, and not only a timeout */
    struct retry_policy state_retries;
    struct retry_policy dial_retries;
    struct gid_settings gid;
};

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
    pthread_mutex_t registrations_lock;
    struct verbs_memory *registrations;
};

struct verbs_ports {
    int count;
    struct verbs_port *items[MAX_PORTS];
};

/* Opens the ports that NCCL_IB_HCA admits, with one reference each. Fails where there is none. */
bool verbs_ports_open(struct verbs_ports *ports, struct error *error);

struct verbs_port *verbs_port_hold(struct verbs_port *port);
void verbs_port_release(struct verbs_port *port);

/* True in a forked child, which must leave the parent's verbs objects alone. */
bool verbs_port_is_inherited(const struct verbs_port *port);

bool verbs_port_is_roce(const struct verbs_port *port);
uint32_t verbs_port_goodput_ppm(const struct verbs_port *port);
