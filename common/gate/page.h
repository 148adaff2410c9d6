/*
 * The page: the memory that one training process shares with its host's agent.
 *
 * The process creates it and passes its descriptor over the agent's socket
 * (common/gate/doorbell.h). It never waits for an answer, and all that the agent needs to know
 * stands in the page, so a new agent can take over a running job. Each side treats what the other
 * writes as untrusted.
 */
#pragma once

#include "common/base/collective.h"
#include "common/base/error.h"
#include "common/base/name.h"
#include "common/gate/connection_entry.h"
#include "common/gate/gate.h"
#include "common/gate/progress.h"

#define PAGE_MAGIC UINT64_C(0x7375746361547067)
#define PAGE_VERSION 4

/* Communicators and transfers of one process. A further one runs uncoordinated. */
#define PAGE_SLOTS 128

/* Events of one slot that the agent has yet to read. A power of two. */
#define PAGE_EVENTS 512

/* Connections of one process that can be steered. A further one keeps its random path. */
#define PAGE_CONNECTIONS 1024

/* NICs that a process can name. A set of them is a word with a bit for each. */
#define PAGE_NICS 64

/*
 * A collective below this size is counted, but neither reported nor held. The scheduler raises it
 * on fast links, where an order would arrive after such a collective has ended.
 */
#define PAGE_SMALL_BYTES (256 * 1024)

/*
 * More than NCCL's whole buffer for a connection. Such a chunk is the application's own registered
 * memory, of up to 1 GiB, which leaves at the NIC's speed however long it has been held.
 */
#define PAGE_MAX_PACED_BYTES (UINT64_C(4) << 20)

/* What a NIC sends while an order is on its way. */
uint64_t page_bytes_in_flight(double nic_bps, int64_t control_delay_ns);

/* The threshold for a collective that a host spreads over so many NICs. */
uint64_t page_small_bytes(uint64_t bytes_in_flight, uint32_t nic_count);

enum page_event_type {
    /*
     * The collective's first chunk is ready. Its PAGE_SEND events are published with it. All are
     * published again if more of its connections come to light.
     */
    PAGE_READY = 1,
    /* One connection: the collective will send about `bytes` to the rank `peer` on `channel`. */
    PAGE_SEND,
    /* The last of its sends from this process has completed. */
    PAGE_DONE,
};

struct page_event {
    uint8_t type;    /* enum page_event_type */
    uint8_t kind;    /* enum collective_kind */
    uint8_t channel; /* SEND */
    uint8_t bypass;  /* READY: enum bypass_reason */
    union {
        uint32_t peer;       /* SEND */
        uint32_t is_partial; /* READY: sends that it relays for other ranks have yet to come */
    };
    union {
        /*
         * READY and DONE. It agrees between ranks, and differs from those of the communicator's
         * recent collectives, but says nothing of their order. That of a COLLECTIVE_SENDRECV is
         * the rank's own.
         */
        uint64_t id;
        uint64_t nics; /* SEND: several where NCCL has fused them, and none where unknown */
    };
    /* READY: one rank's whole buffer. DONE: what this process sent over the network for it. */
    uint64_t bytes;
    union {
        int64_t time_ns;
        uint64_t connection; /* SEND: its entry plus 1, or 0 where it has none */
    };
};

/* A port that the transport offers to NCCL, in the transport's own words. */
struct page_nic {
    char name[NAME_BYTES]; /* "mlx5_0", "mlx5_0:2" for a second port, or "eth0" */
    char pci_address[16];  /* "0000:3b:00.0", of its physical function; "" where it has none */
    uint64_t speed_bps;    /* 0 where unknown */
    uint32_t goodput_ppm;  /* payload per million bytes on the wire; 0 where unknown */
};

/* Written by the process, and only ever raised. */
struct page_counters {
    uint64_t collectives;
    uint64_t collective_bytes; /* the sum of their sizes */
    uint64_t sent_bytes;       /* over the network, whether or not tied to a collective */
    uint64_t held_ns;
    uint64_t unpaced_chunks; /* too large to pace */
    uint64_t dropped_events; /* the ring was full */
    /* Add this to `sent_bytes`. One thread has that to itself, which spares it a locked add. */
    uint64_t shared_sent_bytes;
};

enum page_slot_state {
    PAGE_SLOT_FREE,
    PAGE_SLOT_OPEN,   /* set by the process, after the rest of the slot */
    PAGE_SLOT_CLOSED, /* set by the process; the agent reads the last counts and sets it FREE */
};

/* Written by the process before it opens the slot. Only the size may change after that. */
struct page_transfer {
    char peer[NAME_BYTES];
    uint64_t size_bytes; /* 0 where unknown */
    int64_t deadline_ns; /* 0 for none */
    uint32_t is_write;
};

/*
 * One stream of the process: a rank of a communicator, or a transfer. A transfer counts its bytes
 * as sent, has no events and obeys the standing rate. Each writer has cache lines of its own.
 */
struct page_slot {
    uint32_t state;      /* enum page_slot_state */
    uint32_t generation; /* rises each time that the slot is opened */
    uint64_t stream_id;  /* the communicator's or the transfer's */
    uint32_t rank;       /* these two are a communicator's */
    uint32_t size;
    uint32_t kind; /* enum stream_kind */

    struct page_counters counters __attribute__((aligned(64)));
    uint32_t head; /* events published */

    struct gate gate __attribute__((aligned(64)));
    uint32_t tail;                /* events read */
    uint32_t answered_generation; /* of the last transfer whose first orders have come */
    uint64_t small_bytes;         /* the page's, raised for rings and trees that use several NICs */

    union {
        struct page_event events[PAGE_EVENTS] __attribute__((aligned(64)));
        struct page_transfer transfer;
    };
    struct page_progress progress; /* a communicator's */
};

struct page {
    /* Written by the process before it shares the page. */
    uint64_t magic;
    uint32_t version;
    char job[NAME_BYTES];

    /* Written by the process. */
    uint32_t slot_count;   /* no slot from here on has ever been opened */
    uint32_t nic_count;    /* rises after the NIC is written, which then never changes */
    uint64_t receive_nics; /* those that it has listened on */
    struct page_nic nics[PAGE_NICS];
    uint32_t connection_count;   /* no entry from here on has ever been used */
    uint32_t connection_changes; /* rises after any change to one, but for its meters */

    /* Written by the agent. */
    struct gate limit __attribute__((aligned(64))); /* on all sends together; uses `standing_bps` */
    uint64_t small_bytes;
    /*
     * Set while the agent is not looking at the counters. The process clears it, and wakes the
     * agent, when it next counts a collective; further small ones then cost no system call.
     */
    uint32_t agent_asleep;

    struct page_gpu gpus[PAGE_GPUS];
    struct page_slot slots[PAGE_SLOTS];
    struct connection_entry connections[PAGE_CONNECTIONS];
};

/* The process's side. */

/*
 * Maps a new page, and gives the descriptor to share. Release both with page_unmap() and close().
 */
struct page *page_create(const char *job, int *fd, struct error *error);

/* NULL when every slot is in use. Calls on one page must not overlap. */
struct page_slot *page_open_slot(struct page *page, uint64_t communicator, uint32_t rank,
                                 uint32_t size, uint32_t gpu);
struct page_slot *page_open_transfer(struct page *page, uint64_t id,
                                     const struct page_transfer *transfer);
void page_close_slot(struct page_slot *slot);

/* Publishes all of the events or, counting a drop, none. One thread for each slot. */
bool page_publish(struct page_slot *slot, const struct page_event *events, uint32_t count);

/* The agent's side. */

/* Maps a page that a process sent, if it is one and cannot shrink under us. Leaves `fd` open. */
struct page *page_map(int fd, struct error *error);

enum page_read {
    PAGE_READ_EVENT,
    PAGE_READ_EMPTY,
    PAGE_READ_GARBAGE, /* what was there made no sense, and has been skipped */
};

/* Takes the next event. `tail` is the agent's own copy of the slot's, which it cannot trust. */
enum page_read page_read(struct page_slot *slot, uint32_t *tail, struct page_event *event);

void page_unmap(struct page *page);
