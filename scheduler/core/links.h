/* Puts what NICs and switches have measured down to the fabric's links, and tells the engine. */
#pragma once

#include "scheduler/core/link_stats.h"
#include "scheduler/recording/journal.h"

/* Set the first two fields, and zero the rest. */
struct links {
    const struct scheduler_context *context;
    struct journal *journal;
    struct link_stats stats;
    struct map scrape_faults; /* texts, by the number of their target */
};

/* A sample of the port that `link` leaves from counts for the reverse link too. */
void links_take_sample(struct links *links, uint32_t link, struct counter_source sender,
                       const struct port_sample *sample, int64_t lifetime_ns);

/* As scheduler_note_target(). */
void links_note_target(struct links *links, size_t target, const char *fault);

void links_take_report(struct links *links, struct session *session, const struct report *report);

/* False, with what to correct, if the link has carried more than the fabric says that it can. */
bool links_check_capacity(const struct links *links, uint32_t link, struct error *error);

/* Call now and then. It logs each such link. */
void links_sweep(const struct links *links);

/* Drops every figure and fault. */
void links_clear(struct links *links);

/* False, with the reason, if the session's NICs cannot be told apart as the host's links. */
bool links_match_nics(const struct links *links, const struct session *session,
                      struct error *error);
