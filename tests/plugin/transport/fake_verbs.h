/*
 * A libibverbs whose cards a test describes, and which remembers what it was asked. It moves no
 * data. Tests link to it for this state, and name it in TACTUS_VERBS_LIBRARY.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define FAKE_CARDS 4
#define FAKE_PORTS 2
#define FAKE_GIDS 8
#define FAKE_RECORDS 16

struct fake_port {
    struct ibv_port_attr attributes;
    union ibv_gid gids[FAKE_GIDS];
    bool is_unreadable[FAKE_GIDS];
};

struct fake_card {
    struct ibv_device device;
    bool is_forbidden;
    uint32_t ece_vendor; /* 0 for a card without ECE */
    uint32_t ece_options;
    int port_count;
    struct fake_port ports[FAKE_PORTS];
};

struct fake_queue_pair {
    struct ibv_qp_attr initial;
    struct ibv_qp_attr receiving;
    struct ibv_qp_attr sending;
    bool has_set_ece;
    uint32_t ece_options; /* those that were set when it became ready to receive, and that it has */
};

struct fake_registration {
    uintptr_t start;
    size_t bytes;
    unsigned access;
    int dmabuf_fd;
    uint64_t dmabuf_offset;
};

struct fake_verbs {
    int card_count;
    struct fake_card cards[FAKE_CARDS];
    bool has_dmabuf;
    bool needs_fork_init;
    enum ibv_wc_status completion_status; /* if a failure, every poll finds it */
    int creations_until_failure;          /* 0 for never */
    int state_failures;                   /* of each change of a queue pair's state */
    int state_error;

    int live_objects;
    int fork_inits;
    int state_changes_tried;
    int probes;
    int queue_pair_count;
    struct fake_queue_pair queue_pairs[FAKE_RECORDS]; /* the first ones, in order of creation */
    struct fake_registration last_registration;
};

extern struct fake_verbs fake_verbs;
