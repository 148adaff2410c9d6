/*
 * The estimator's own state, private to this folder:
 *
 *   estimator.c     the interface: senders, samples, reviews, and the state that is published
 *   background.c    gathers counters into windows, and finds the traffic that is no sender's
 *   burst.c         finds when that traffic is present
 *   capacity.c      finds a link's ceiling: the load at which its senders hold each other back
 *   rate_history.c  what each sender has lately achieved
 *
 * Loads and capacities are shares of the capacity that the link is taken to have, and amounts of
 * traffic are seconds at that capacity.
 */
#pragma once

#include "common/base/timers.h"
#include "engine/estimator/link_state.h"
#include "engine/estimator/rate_history.h"

#include <math.h>
#include <stddef.h>

/* A counter may be this much older than its reading, and by a different amount each time. */
#define LONGEST_LAG_NS (250 * MILLISECOND_NS)

/* A change of less than this in a link's usable share is not worth forming its groups again. */
#define SAME_USABLE_SHARE 0.02

/* Some time in which a sender was sending, and its work then. See struct work_report. */
struct work_span {
    double sending_s;
    double done_s;
    double allowed_s;
    double planned_s;
};

struct estimator_sender {
    const void *job;
    const void *communicator;
    bool is_transfer;
    bool is_predictable;
    struct estimator_link **links;
    size_t link_count;

    /* Its running collective: */
    bool is_sending;
    double total_s;
    int64_t began_ns;
    int64_t reported_ns;
    double reported_done_s;
    double reported_allowed_s;
    double reported_planned_s;

    struct rate_history history;
    double proven_speed;         /* the most that a whole collective has ever reached */
    struct work_span unjudged;   /* by burst.c */
    int64_t suspect_until_ns;    /* before then, background traffic may be what slowed it */
    int64_t background_found_ns; /* when one of its links last turned out to have some */
};

/* One sender's use of one link, as shares of its capacity at solo speed. */
struct sender_use {
    struct estimator_sender *sender;
    double known_share;   /* by the connections that cross it for certain */
    double worst_share;   /* if every connection that may cross it does */
    double window_work_s; /* the sender's, in the window being judged */
};

/* A span of time, and what a link's counters say that it carried then. */
struct window {
    int64_t from_ns;
    int64_t to_ns;
    double carried_s;
};

/* A window, less what certainly crossed the link. The rest is on ECMP paths, or is background. */
struct remainder {
    double carried_s;
    double noise_s; /* one standard deviation */
};

struct estimator_link {
    uint32_t number;
    double raised_bps;       /* its capacity, where that is above the fabric's; else 0 */
    struct sender_use *uses; /* in the order added */
    size_t use_count;
    size_t use_capacity;
    struct rate_history *departed; /* what transfers that have ended put on it; or NULL */
    int64_t blind_until_ns;        /* until then, its counters may include senders now unknown */
    bool has_hidden_contention;
    struct link_state published;

    bool was_sampled;
    struct timer timer;     /* for its next review */
    int64_t fresh_until_ns; /* after which the counters say nothing */
    struct window gathering;
    bool has_counters; /* a window has closed, and the counters have stayed fresh since */
    bool is_down;
    double negotiated; /* the port's speed, where that is less than 1 */

    /* The most of the senders' traffic that the counters can have yet to show; or INFINITY. */
    double unshown_s;
    bool has_lagged; /* the counters have shown less than was sent */

    double background;           /* its load in the latest window; NAN where unknown */
    bool has_excess;             /* that window may have held some, if too little to be sure of */
    double background_peak;      /* the most in any window lately; 0 where there has been none */
    int64_t background_quiet_ns; /* for how long the counters have shown nothing near that */
    int64_t burst_until_ns;      /* until when the background traffic is taken to be present */

    double ceiling;       /* the capacity that collectives have shown; 0 where none has */
    double proving_speed; /* a collective that is faster rules out slow hosts as its cause */
    bool is_ceiling_proven;
    bool has_broken_lockstep; /* since it last gained a sender */
    int64_t ceiling_found_ns; /* when they last did */
    bool is_probing;          /* plans ignore the ceiling, to see whether it is still there */
};

struct estimator {
    const struct fabric *fabric;
    struct estimator_link **links; /* by number; NULL until one has a sender or a sample */
    size_t link_capacity;
    struct timers timers;
};

#define FOR_EACH_USE(name, link) \
    for (struct sender_use * (name) = (link)->uses; (name) != link_uses_end(link); (name)++)

static inline struct sender_use *link_uses_end(const struct estimator_link *link)
{
    return link->use_count > 0 ? link->uses + link->use_count : link->uses;
}

/* NULL where the sender cannot cross the link. */
static inline struct sender_use *link_use_by(const struct estimator_link *link,
                                             const struct estimator_sender *sender)
{
    FOR_EACH_USE(use, link) {
        if (use->sender == sender)
            return use;
    }
    return NULL;
}

static inline double link_capacity(const struct estimator_link *link)
{
    return link->ceiling > 0 ? fmin(link->ceiling, link->negotiated) : link->negotiated;
}

/* The sender's rate history is complete up to this time. */
static inline int64_t sender_known_until_ns(const struct estimator_sender *sender, int64_t now_ns)
{
    return sender->is_sending ? sender->reported_ns : now_ns;
}
