/*
 * The latest figures of each link. Several sources of counters may see one link: the ports at its
 * two ends, and two agents on one host. Only one source counts at a time, so nothing is counted
 * twice. One thread may use the statistics, and zeroed ones are empty.
 */
#pragma once

#include "model/counters/port.h"

/* From the least trusted to the most: agents are fresher, and senders see more signs. */
enum counter_source_kind {
    SOURCE_SCRAPED_RECEIVER,
    SOURCE_SCRAPED_SENDER,
    SOURCE_RECEIVING_NIC,
    SOURCE_SENDING_NIC,
};

struct counter_source {
    enum counter_source_kind kind;
    uint64_t id; /* the agent's session, or the scrape target's number */
};

struct link_stats {
    struct link_stats_entry **entries; /* by link; NULL until it has a sample */
    size_t capacity;
};

/* Returns whether the sample counts. It does not while as good a source reports the link. */
bool link_stats_offer(struct link_stats *link_stats, uint32_t link, struct counter_source source,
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
bool link_stats_look_up(const struct link_stats *link_stats, uint32_t link, int64_t now_ns,
                        struct link_figures *figures);

void link_stats_clear(struct link_stats *link_stats);
