/* Who is where: the sessions of agents, and the jobs, communicators and members that they report.
 */
#pragma once

#include "scheduler/core/quota.h"
#include "scheduler/core/streams.h"

struct registry {
    struct scheduler_context *context;
    struct streams *streams;
    struct quotas *quotas;
    const struct settings *settings;
    struct map sessions; /* by id */
    struct map jobs;     /* by key */
    struct fair_table session_shares;
    struct fair_table job_shares;
    TAILQ_HEAD(, cluster_job) due_jobs; /* each is settled once, however often it has changed */
    int64_t sampled_ns;
};

void registry_init(struct registry *registry, struct scheduler_context *context,
                   struct streams *streams, struct quotas *quotas, const struct settings *settings);
void registry_clear(struct registry *registry);

/* The report's session, opened if it is new. NULL where there is no room. */
struct session *registry_find_session(struct registry *registry, const struct peer *peer,
                                      const struct report *report);

/*
 * Adds or updates a member. It displaces any other that is no newer and has one of its ranks, or
 * its transfer. NULL where it finds no room, or is itself the older.
 */
struct cluster_member *registry_describe(struct registry *registry, struct session *session,
                                         const struct report_member *description);

/* Its counts stay with its job. */
void registry_remove_member(struct registry *registry, struct cluster_member *member);

/* Removes the member if these are its last. */
void registry_note_totals(struct registry *registry, struct cluster_member *member,
                          const struct report_totals *totals);

/* The host's operator has let its jobs go free, or no longer has. */
void registry_note_release(struct registry *registry, struct session *session, bool is_released);

/* Heeded only for a job that the engine has yet to follow. */
void registry_note_policy_snapshot(struct cluster_job *job,
                                   const struct member_policy_snapshot *snapshot);

/* Call after each report, whose members and patterns may have changed the host's NICs. */
void registry_review_session(struct registry *registry, struct session *session);

/* Has every job settled again, and every session sent its orders. */
void registry_touch_all(struct registry *registry);

/* Tells the engine of the jobs that have begun, ended or changed. */
void registry_settle(struct registry *registry);

/* Stalls the members of silent agents, and orphans those of agents that have gone. */
void registry_expire_sessions(struct registry *registry);

/* Notes each member's rate since the last call. `status` makes loads of links from these. */
void registry_sample_rates(struct registry *registry);

/* Forgets the orphans and ended jobs that have been so since before `before_ns`. */
void registry_forget(struct registry *registry, int64_t before_ns);

/* Call before the fabric and its engine are replaced. Jobs join the next engine when settled. */
void registry_leave_engine(struct registry *registry);

/* Call after that, to find each host in the new fabric. */
void registry_place_sessions(struct registry *registry);
