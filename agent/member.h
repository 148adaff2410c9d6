/*
 * A member is this host's part of one stream: its ranks of one communicator, or one bulk transfer.
 *
 * The ranks are reported as one. Their collective is ready when the first rank's is and done when
 * the last rank's is, and an order for it is split between them by how much each of them sends.
 */
#pragma once

#include "agent/gap_predictor.h"
#include "agent/outbox.h"
#include "agent/transfer.h"
#include "common/base/collective.h"
#include "common/base/fair_table.h"
#include "common/base/recent.h"
#include "common/gate/page.h"

/*
 * A paced sender moves at least once in a lease. One that does not is waiting for something else.
 */
#define MEMBER_STALL_NS (GATE_LEASE_NS * 3 / 2)

struct sends {
    struct report_send *items;
    size_t count;
    size_t capacity;
    double share; /* their sum */
    enum bypass_reason bypass;
};

struct tail_totals {
    uint64_t bytes;
    uint64_t time_ns;
};

/* What a rank's worker keeps of it (worker.h). */
struct rank_progress {
    struct worker *worker; /* NULL for a transfer */
    struct rank *next;     /* of the worker */
    uint64_t activity;
    bool has_moved; /* since its position was last reported */
    bool is_told;
    uint32_t told_peer_count;
    uint64_t read_launch_count; /* by iterations_read() */

    /* As of the start of the worker's interval. */
    struct page_counters counters;
    struct tail_totals *tails; /* for each of its page's peers */
    size_t tail_capacity;
    int64_t lag_ns; /* since then */
};

/*
 * The agent's own record of a slot, which the process cannot change. A transfer's slot has one too,
 * for its gate and its counters.
 */
struct rank {
    struct member *member;
    struct rank *next; /* of the member */
    struct page_slot *slot;
    uint32_t generation;
    uint32_t tail;
    uint32_t number;
    const struct process *process;
    struct page_counters counters;
    uint8_t nics[PAGE_NICS]; /* for each of its page's, the member's number for it */
    uint32_t nic_count;
    uint64_t receive_nics; /* of the member's */
    struct rank_progress progress;

    /* Its latest collective. */
    bool is_running;
    struct page_event collective; /* its PAGE_READY */
    uint64_t sequence;            /* its place among the member's */
    double planned_bytes;
    uint64_t sent_before_bytes;
    struct sends patterns[COLLECTIVE_KINDS];
};

/* Zero the padding of the names: the whole struct is a key. */
struct member_key {
    uint64_t stream_id;
    char job[NAME_BYTES];
    char tenant[NAME_BYTES];
};

struct member {
    struct member_key key;
    struct fair_entry share;
    uint64_t id;
    enum stream_kind kind;
    uint32_t size;           /* of its communicator; 0 for a transfer */
    struct report_nic *nics; /* it owns the names */
    size_t nic_count;
    size_t nic_capacity;
    uint32_t ring_nic_count; /* the most that it has spread one ring or tree over */
    uint64_t nic_bps;
    double goodput;
    struct rank *ranks;
    struct report_totals departed; /* what ranks that have gone had counted */

    struct report_event collective; /* the latest; done until there is one */
    uint64_t sequence;              /* how many have begun */
    struct recent_ids recent;
    int64_t told_ns;  /* when its state was last put in the outbox */
    int64_t moved_ns; /* when it last sent anything */
    bool is_told;     /* the scheduler has been told that it is running */
    struct gap_predictor gap_predictor;
    struct member_order order;
    struct member_policy_snapshot policy_snapshot; /* for the next scheduler; or zeroed */
    struct member_transfer transfer;               /* of STREAM_TRANSFER */
    uint64_t lagged_count; /* of its launches, which position_measure_lags() has been through */

    /* What the next report must hold, and room to say it in. */
    uint32_t wanted_details;  /* enum position_detail */
    uint32_t wanted_launches; /* as in an order */
    size_t event_count;       /* in the outbox */
    bool is_redescribed;
    bool is_recounted;
    bool is_repatterned[COLLECTIVE_KINDS];
    struct report_rank *numbers;
    size_t number_capacity;
    struct sends patterns[COLLECTIVE_KINDS];
};

struct member *member_create(const struct member_key *key, uint64_t id, enum stream_kind kind,
                             uint32_t size);

/* Its ranks must have left. */
void member_destroy(struct member *member);

/* NULL when memory runs out. The member owns the rank until member_leave(). */
struct rank *member_join(struct member *member, struct page_slot *slot, uint32_t number);
void member_leave(struct rank *rank, struct outbox *outbox, int64_t now_ns);

#define MEMBER_NO_NIC UINT8_MAX

/* The member's number for the NIC of that name, or MEMBER_NO_NIC where there is no room. */
uint8_t member_add_nic(struct member *member, const char *name);

void member_note_nic(struct member *member, uint64_t nic_bps, double goodput);
void member_note_counters(struct rank *rank, const struct page_counters *counters, int64_t now_ns);

/* The events have been checked. `sends` holds shares of `ready`'s size, and is used up. */
void member_note_ready(struct rank *rank, const struct page_event *ready, struct sends *sends,
                       struct outbox *outbox);
void member_note_done(struct rank *rank, const struct page_event *done, struct outbox *outbox);

/* Whether it has something to say that should not wait for the next report. */
bool member_has_news(const struct member *member);

/* The first time from `time_ns` on at which it needs reports to be frequent; NEVER_NS for none. */
int64_t member_busy_ns(const struct member *member, int64_t time_ns);

/* Adds what has changed, or everything, to the outbox. A member without ranks says that it left. */
void member_report(struct member *member, bool is_snapshot, struct outbox *outbox, int64_t now_ns);

/* Writes `order`, which the caller has set, into the ranks' gates. */
void member_apply_order(const struct member *member, int64_t expiry_ns);

/* Lets a transfer start, if these orders, which are in force, were given in knowledge of it. */
void member_note_orders(const struct member *member, const struct orders *orders);

/* Tells its ranks below which size a ring or tree would end before an order could reach it. */
void member_set_small_bytes(const struct member *member, uint64_t bytes_in_flight);

/* A fraction of a rate, rounded up so that only a fraction of 0 turns it into GATE_FREE. */
uint64_t member_part_bps(uint64_t rate_bps, double fraction);
