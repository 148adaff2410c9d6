/*
 * The latest figures of each link. Several witnesses may see one link: the ports at its two ends,
 * and two agents on one host. The ledger listens to one at a time, so nothing is counted twice.
 * One thread may use a ledger, and a zeroed one is empty.
 */
#pragma once

#include "model/counters/port.h"

/* From the least trusted to the most: agents are fresher, and senders see more signs. */
enum witness_kind {
    WITNESS_SCRAPED_RECEIVER,
    WITNESS_SCRAPED_SENDER,
    WITNESS_RECEIVING_NIC,
    WITNESS_SENDING_NIC,
};

struct witness {
    enum witness_kind kind;
    uint64_t id; /* the agent's session, or the scrape target's number */
};

struct ledger {
    struct ledger_entry **entries; /* by link; NULL until it has a sample */
    size_t capacity;
};

/* Returns whether the sample counts. It does not while as good a witness speaks for the link. */
bool ledger_offer(struct ledger *ledger, uint32_t link, struct witness witness,
                  const struct link_sample *sample, int64_t now_ns);

struct link_figures {
    int64_t measured_ns;
    bool is_scraped;
    double load_bps;  /* over the second, or the longer interval, up to then; NAN where unknown */
    double speed_bps; /* likewise NAN */
    enum port_state state;
    bool has_signs;    /* some counter of congestion could be read */
    bool is_congested; /* and has risen over the same time as the load's */
};

/* False where nothing is known of the link, or nothing that is still fresh. */
bool ledger_look_up(const struct ledger *ledger, uint32_t link, int64_t now_ns,
                    struct link_figures *figures);

void ledger_clear(struct ledger *ledger);
