/*
 * The part of a page that says how far a rank has got, for the job's health (docs/health.md). The
 * process writes it for every collective, however small, and rings no doorbell for it.
 *
 * NCCL launches a collective on the CPU, perhaps long before the GPU gets to it. So launches show
 * what a rank has asked for, and chunks show what its GPU and the network have done.
 */
#pragma once

#include "common/base/collective.h"

#include <stdint.h>

/* A rank's latest launches. A power of two. */
#define PAGE_LAUNCHES 256

/* Entry 0 stands for all the peers that find no room, and means nothing. */
#define PAGE_PEERS 512

/* Of one process. Further ones share the last entry. */
#define PAGE_GPUS 16

#define PCI_ADDRESS_BYTES 16

/* A collective that all ranks must launch alike. Sends, receives and graphs' replays are not. */
struct page_launch {
    int64_t time_ns;
    uint64_t shape;
};

/* A shape is a kind and a size. COLLECTIVE_KINDS stands for a kind that we do not know. */
static inline uint64_t launch_shape(enum collective_kind kind, uint64_t bytes)
{
    return bytes << 8 | kind;
}

static inline enum collective_kind launch_kind(uint64_t shape)
{
    return (shape & 0xff) < COLLECTIVE_KINDS ? (enum collective_kind)(shape & 0xff)
                                             : COLLECTIVE_KINDS;
}

static inline uint64_t launch_bytes(uint64_t shape)
{
    return shape >> 8;
}

/* Added to a channel, for the connections that sends and receives have to themselves. */
#define PEER_CHANNEL_P2P 0x100
/* In place of a channel: `offered` and `posted` count the launches of sends and of receives. */
#define PEER_LAUNCHES 0x200

/*
 * The chunks that a rank has exchanged with one peer on one channel. The counts wrap. A rank never
 * hears of the sends that another relays for it (PXN), so for those its `offered` stays 0.
 * Of the sends or receives that it runs as one on a channel, NCCL 2.27 announces only the first.
 */
struct page_peer {
    /* Written before `peer_count` rises. */
    uint32_t rank;
    uint16_t channel;

    uint8_t is_relaying; /* the counts of its sends include other ranks' (PXN) */
    uint8_t send_state;  /* the process's own */
    uint32_t offered;    /* to the transport */
    uint32_t completed;

    uint32_t posted; /* receives */
    uint32_t arrived;
    uint32_t consumed; /* by the GPU */

    /*
     * The tail is the last chunk of a large collective, from the transport's taking it until it
     * has completed. It waits for no GPU, so its time is the network's.
     */
    uint32_t tail_bytes; /* of the one under way; 0 if none is */
    int64_t tail_begun_ns;
    uint64_t all_tails_bytes;
    uint64_t all_tails_ns;
} __attribute__((aligned(64)));

struct page_progress {
    uint64_t launch_count; /* rises after the launch is written */
    uint32_t peer_count;   /* the highest entry in use */
    uint32_t gpu;          /* its entry in the page */
    /* NCCL 2.27 does not say which launches are a graph's, and shows those to only some ranks. */
    uint32_t has_unsure_launches;
    uint32_t lacks_peers; /* one has found no room, so counts may be missing or too low */
    struct page_launch launches[PAGE_LAUNCHES];
    struct page_peer peers[PAGE_PEERS];
};

/*
 * A gap is the time from a GPU's last use of the network until it begins its next collective. It
 * is the rank's own, whereas its time in a collective depends on its peers.
 */
struct gap_totals {
    int64_t time_ns; /* when the last ended */
    uint64_t count;
    uint64_t gaps_ns;
};

struct page_gpu {
    char pci_address[PCI_ADDRESS_BYTES]; /* "" where unknown. Written before a slot names it. */
    int64_t used_ns;                     /* its last use of the network */
    uint64_t gap_count;
    uint64_t gaps_ns;
    /*
     * The longest gap since the agent last zeroed this, and the totals at its end. A job's longest
     * gap comes once in an iteration, so the agent measures over whole iterations.
     */
    int64_t longest_gap_ns;
    struct gap_totals at_longest;
} __attribute__((aligned(64)));
