/*
 * The estimator compares each link's counters with the work that jobs report, and so finds links
 * that are slow, are down, or carry background traffic. It knows nothing of groups, policies or
 * orders. The engine tells it who sends and how much, and asks it for each link's state.
 *
 * Work is in seconds at solo speed. One thread may use an estimator, and its time never goes back.
 */
#pragma once

#include "engine/estimator/link_state.h"
#include "model/counters/sample.h"
#include "model/traffic/link_loads.h"

struct estimator;

/* A set of connections that send together, in fixed proportions: one pattern of the engine. */
struct estimator_sender;

/* The fabric must outlive the estimator. NULL when memory runs out. */
struct estimator *estimator_create(const struct fabric *fabric);

/* Remove every sender first. */
void estimator_destroy(struct estimator *estimator);

struct sender_info {
    const void *job; /* these two are only compared with other senders' */
    const void *communicator;
    bool is_transfer;
    const struct link_loads *loads; /* of its connections */
    double solo_bytes_per_s;
};

/* NULL when memory runs out. */
struct estimator_sender *estimator_add_sender(struct estimator *estimator,
                                              const struct sender_info *info, int64_t now_ns);
void estimator_remove_sender(struct estimator_sender *sender, int64_t now_ns);

/* Each figure is a total since the collective began. */
struct work_report {
    double done_s;
    double allowed_s;     /* by its orders and its known contenders */
    double planned_s;     /* the same, less what bursts were expected to take */
    bool can_show_bursts; /* its job is paced, and crosses a link with background traffic */
};

/* A collective of `total_s` begins, reports its progress any number of times, and ends. */
void estimator_begin_work(struct estimator_sender *sender, double total_s, int64_t now_ns);
void estimator_report_work(struct estimator_sender *sender, const struct work_report *report,
                           int64_t now_ns);
void estimator_end_work(struct estimator_sender *sender);

/* Some of its work has gone unreported. Its links are judged afresh, from their next review. */
void estimator_note_gap(struct estimator *estimator, const struct estimator_sender *sender,
                        int64_t now_ns);

/* Gives a link that has had a sender a capacity above the fabric's, or with 0 takes that back. */
void estimator_raise_link(struct estimator *estimator, uint32_t link, double raised_bps,
                          int64_t now_ns);

/* The sender's solo speed has been multiplied by this factor. */
void estimator_rescale_sender(struct estimator *estimator, struct estimator_sender *sender,
                              double factor, int64_t now_ns);

/* Whether the engine knows all that should slow the sender, so that a shortfall is evidence. */
void estimator_set_predictable(struct estimator_sender *sender, bool is_predictable);

/* Whether unknown ECMP paths may overload a sender's link, which would make it look slow. */
void estimator_set_hidden_contention(struct estimator *estimator, uint32_t link, bool has_any);

/* Takes a sample of a link of the fabric. Returns whether its state has changed. */
bool estimator_add_sample(struct estimator *estimator, uint32_t link,
                          const struct link_sample *sample, int64_t now_ns);

/* Reviews the links that are due, up to the first that changes. Call it until it returns false. */
bool estimator_next_change(struct estimator *estimator, int64_t now_ns, uint32_t *link);

/* When the next review is due; NEVER_NS if none is. */
int64_t estimator_deadline_ns(const struct estimator *estimator);

/* These two take a link that has had a sender, or has been reported to have changed. */
struct link_state estimator_link_state(const struct estimator *estimator, uint32_t link);
bool estimator_link_has_burst(const struct estimator *estimator, uint32_t link, int64_t now_ns);

/* Takes any link. */
struct link_estimate estimator_link_estimate(const struct estimator *estimator, uint32_t link);
