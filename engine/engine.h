/*
 * The engine decides how fast each collective may send. Events and the time go in; orders and the
 * next deadline come out. It has no sockets, clocks, threads or globals, so the same events give
 * the same orders, and the scheduler and the simulator link the same one. One thread may use an
 * engine, and the time that it passes never goes back.
 *
 * A job has communicators, each of which runs one collective at a time. A PATTERN
 * (pattern.h) is the connections that one kind of collective uses on a communicator, such as its
 * AllReduce rings. For each collective the caller reports engine_ready(), engine_progress() now and
 * then, and engine_done(). After each batch of such events it calls engine_decide(), and sends the
 * orders.
 *
 * The engine owns the handles that it returns. Removing a job or a communicator frees the handles
 * below it, and gives no last order. Functions that return a handle and take no error give NULL
 * when memory runs out.
 */
#pragma once

#include "common/base/bypass.h"
#include "engine/aim.h"
#include "engine/estimator/link_state.h"
#include "engine/gain.h"
#include "engine/order.h"
#include "engine/pattern.h"
#include "engine/registry.h"
#include "engine/steering/steering.h"
#include "model/counters/sample.h"
#include "model/topology/fabric.h"

struct engine_job;
struct engine_transfer;
struct policy_snapshot;

struct engine_options {
    const struct policy *policy; /* from policy_find() */
    enum engine_aim aim;
    int64_t control_delay_ns; /* from an event to its order being in force */
    uint64_t seed;            /* of the times of spells without orders; keep it from tenants */
    bool never_steers;
};

struct engine_job_info {
    double weight; /* its tenant's; 1 unless the operator says otherwise */
    uint32_t gpus;
    /* Some of its ranks do not report, or cannot be paced, so none of them should be. */
    bool partly_covered;
    bool is_shadowed; /* its orders are worked out, but not sent */
};

/* The fabric must outlive the engine. It may gain nodes and links meanwhile. */
struct engine *engine_create(const struct fabric *fabric, const struct engine_options *options);
void engine_destroy(struct engine *engine);

/*
 * NULL unless the policy steers and ports decide the fabric's paths. The caller gives it
 * connections and patterns, and has it work. Its jobs are the engine's.
 */
struct steering *engine_steering(const struct engine *engine);
struct steering_job *engine_steering_job(const struct engine_job *job);

struct engine_job *engine_add_job(struct engine *engine, const struct engine_job_info *info,
                                  int64_t now_ns);
void engine_update_job(struct engine *engine, struct engine_job *job,
                       const struct engine_job_info *info, int64_t now_ns);
void engine_remove_job(struct engine *engine, struct engine_job *job, int64_t now_ns);

/* `owner` comes back in the communicator's orders. */
struct engine_communicator *engine_add_communicator(struct engine *engine, struct engine_job *job,
                                                    void *owner);
void engine_remove_communicator(struct engine *engine, struct engine_communicator *communicator,
                                int64_t now_ns);

/* A collective of `bytes` has become ready. Ends the communicator's previous one if need be. */
void engine_ready(struct engine *engine, struct engine_pattern *pattern, double bytes,
                  int64_t now_ns);

/* Corrects the engine's estimate of how much of the running collective is done, from 0 to 1. */
void engine_progress(struct engine *engine, struct engine_communicator *communicator,
                     double fraction, int64_t now_ns);

void engine_done(struct engine *engine, struct engine_communicator *communicator, int64_t now_ns);

/*
 * The job has lately sent bytes of which the engine heard late or never. What its links' counters
 * showed in that time is then no evidence of background traffic.
 */
void engine_note_gap(struct engine *engine, const struct engine_job *job, int64_t now_ns);

/*
 * A transfer is a stream of bytes from one host to another, such as a dataset or a checkpoint. Only
 * one of its ends need be able to pace it.
 */
struct engine_transfer_info {
    void *owner;               /* comes back in its orders, whose `collective` is always 1 */
    struct connection flow;    /* its share is ignored */
    double bytes;              /* in all; 0 where unknown. It may turn out to be more or less. */
    double done_bytes;         /* before the engine heard of it */
    int64_t deadline_ns;       /* NEVER_NS for none; it counts only while the size is known */
    double weight;             /* its tenant's */
    uint32_t connection_count; /* of equal parts, up to FABRIC_MAX_CONNECTIONS; 0 means 1 */
    struct engine_job *job;    /* that makes it, and may come to wait for it; or NULL */
    bool is_write;
};

/* It runs from now, not paced until its first order. Fails as engine_add_pattern() does. */
struct engine_transfer *engine_add_transfer(struct engine *engine,
                                            const struct engine_transfer_info *info, int64_t now_ns,
                                            struct error *error);

/* What an order's speed is a fraction of. Infinite for a transfer that crosses no link. */
double engine_transfer_solo_bytes_per_s(const struct engine_transfer *transfer);

/* All the bytes that it has moved so far. Report them as often as a collective's progress. */
void engine_transfer_progress(struct engine *engine, struct engine_transfer *transfer,
                              double done_bytes, int64_t now_ns);

/* It has ended, whole or not. Report its last bytes first, or they pass for background traffic. */
void engine_remove_transfer(struct engine *engine, struct engine_transfer *transfer,
                            int64_t now_ns);

/* As engine_job_bypass(). */
enum bypass_reason engine_transfer_bypass(const struct engine_transfer *transfer);

/* Counters have been read. A link's samples come in order and do not overlap, but may have gaps. */
void engine_sample_link(struct engine *engine, uint32_t link, const struct link_sample *sample,
                        int64_t now_ns);

/* Both figures are NAN under a policy that ignores counters. */
struct link_estimate engine_link_estimate(const struct engine *engine, uint32_t link);

/* What the link has been seen to carry, where that is more than the fabric says; else 0. */
double engine_link_raised_bps(const struct engine *engine, uint32_t link);

/* Gives each link whose capacity has been raised since it was last given. */
bool engine_next_raised_link(struct engine *engine, uint32_t *link);

/*
 * Call after a batch of events, and at the deadline. Gives the orders that have changed, valid
 * until the next call on the engine. A communicator starts at ORDER_FREE, and its latest order
 * holds until the next.
 */
size_t engine_decide(struct engine *engine, int64_t now_ns, const struct order **orders);

/* When engine_decide() is next due if nothing happens; NEVER_NS if it is not. */
int64_t engine_deadline_ns(const struct engine *engine);

/*
 * Saves what the policy has learned of a job, for another scheduler's engine to restore. False
 * where the policy learns nothing.
 */
bool engine_save_snapshot(const struct engine *engine, const struct engine_job *job,
                          struct policy_snapshot *snapshot);
void engine_restore_snapshot(const struct engine *engine, struct engine_job *job,
                             const struct policy_snapshot *snapshot);

/* Why the job is not paced, as of the last engine_decide(). BYPASS_NONE while it is. */
enum bypass_reason engine_job_bypass(const struct engine_job *job);

/* What the safety check has lately measured of the job. */
struct gain engine_measured_gain(const struct engine_job *job);

/* The part of its time that orders would save a shadowed job. NAN for any other, or until known. */
double engine_expected_saving(const struct engine_job *job);

/* Whether the job is known to share no link that could overload, so that none needs its timing. */
static inline bool engine_is_uncontended(const struct engine_job *job)
{
    return engine_job_bypass(job) == BYPASS_UNCONTENDED;
}
