#include "scheduler/core/registry.h"

#include "scheduler/admin/settings_sync.h"
#include "scheduler/core/access.h"
#include "scheduler/core/hosts.h"
#include "scheduler/core/nics.h"
#include "scheduler/core/quota.h"
#include "scheduler/core/streams.h"
#include "scheduler/core/transfers.h"
#include "scheduler/recording/journal.h"

#include <inttypes.h>

/* A bound on memory, far above any cluster, with as many left for agents as tenants can take. */
#define MAX_SESSIONS (2 * (size_t)QUOTA_ALL_SESSIONS)

static bool take_session_share(struct cluster *cluster, struct session *session, const char *tenant,
                               const char *host)
{
    struct fair_table *shares = &cluster->session_shares;
    struct session *victim = fair_table_victim(shares, tenant, 1);

    if (victim)
        registry_close_session(cluster, victim);
    if (fair_table_has_room(shares, tenant, 1) && quota_add_host(cluster, tenant, host))
        return fair_table_add(shares, tenant, &session->share, session, 1);
    log_warning(cluster->options.log, "tenant %s has jobs with no agent on too many hosts", tenant);
    return false;
}

struct session *registry_find_session(struct cluster *cluster, const struct peer *peer,
                                      const struct report *report)
{
    struct session *session = map_get(&cluster->sessions, &report->session, sizeof report->session);

    if (session || map_count(&cluster->sessions) >= MAX_SESSIONS)
        return session;
    session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    if ((peer->identity.role == ROLE_TENANT &&
         !take_session_share(cluster, session, peer->identity.name, report->host)) ||
        !map_put(&cluster->sessions, &report->session, sizeof report->session, session)) {
        fair_table_remove(&cluster->session_shares, &session->share);
        free(session);
        return NULL;
    }
    session->member_shares.capacity = QUOTA_ALL_MEMBERS_OF_A_SESSION;
    session->peer = *peer;
    session->first_stamp_ns = report->stamp_ns;
    session->id = report->session;
    session->owes_snapshot = true;
    session->lacks_settings = true;
    name_copy(session->host, report->host);
    session->node = hosts_place(cluster, session);
    log_info(cluster->options.log, "the agent of %s is here", session->host);
    return session;
}

static void orphan(struct cluster *cluster, struct cluster_member *member)
{
    if (!member->session)
        return;
    journal_transfer_end(cluster, member);
    transfers_withdraw(cluster, member);
    streams_drop_member(cluster, member);
    map_remove(&member->session->members, &member->id, sizeof member->id);
    fair_table_remove(&member->session->member_shares, &member->share);
    member->session->needs_nic_review = true;
    member->session = NULL;
    member->orphaned_ns = cluster->now_ns;
    cluster_touch_job(cluster, member->communicator->job);
}

void registry_close_session(struct cluster *cluster, struct session *session)
{
    struct cluster_member *member;

    MAP_FOR_EACH(member, &session->members)
        orphan(cluster, member);
    if (session->is_due)
        LIST_REMOVE(session, due);
    cluster->keeper_count -= session->is_keeper;
    fair_table_remove(&cluster->session_shares, &session->share);
    map_remove(&cluster->sessions, &session->id, sizeof session->id);
    free(session->listed_nics.items);
    free(session);
}

static void add_totals(struct report_totals *sum, const struct report_totals *part)
{
    sum->collectives += part->collectives;
    sum->collective_bytes += part->collective_bytes;
    sum->sent_bytes += part->sent_bytes;
    sum->held_ns += part->held_ns;
    sum->unpaced_chunks += part->unpaced_chunks;
}

struct report_totals registry_totals(const struct cluster_job *job)
{
    struct report_totals sum = job->departed;
    const struct communicator *communicator;

    MAP_FOR_EACH(communicator, &job->communicators) {
        struct report_totals merged = communicator->departed;
        const struct cluster_member *member;

        LIST_FOREACH(member, &communicator->members, siblings)
            report_merge_totals(&merged, &member->totals);
        add_totals(&sum, &merged);
    }
    return sum;
}

static void release_ranks(struct cluster_member *member)
{
    for (size_t i = 0; i < member->rank_count; i++)
        map_remove(&member->communicator->member_by_rank, &member->ranks[i].rank,
                   sizeof member->ranks->rank);
    free(member->ranks);
    member->ranks = NULL;
    member->rank_count = 0;
}

static void destroy_member(struct cluster *cluster, struct cluster_member *member)
{
    orphan(cluster, member);
    release_ranks(member);
    LIST_REMOVE(member, siblings);
    cluster_touch_job(cluster, member->communicator->job);
    free(member->nics.items);
    free(member->transfer);
    free(member);
}

void registry_remove_member(struct cluster *cluster, struct cluster_member *member)
{
    report_merge_totals(&member->communicator->departed, &member->totals);
    destroy_member(cluster, member);
}

static double tenant_weight(const struct scheduler_options *options, const char *tenant)
{
    for (size_t i = 0; i < options->weight_count; i++) {
        if (strcmp(options->weights[i].tenant, tenant) == 0)
            return options->weights[i].weight;
    }
    return 1;
}

static void destroy_job(struct cluster *cluster, struct cluster_job *job)
{
    fair_table_remove(&cluster->job_shares, &job->share);
    map_remove(&cluster->jobs, &job->key, sizeof job->key);
    free(job);
}

static void evict_job(struct cluster *cluster, struct cluster_job *job)
{
    const struct communicator *communicator;

    MAP_FOR_EACH(communicator, &job->communicators) {
        struct cluster_member *next = LIST_FIRST(&communicator->members);

        for (struct cluster_member *member; (member = next);) {
            next = LIST_NEXT(member, siblings);
            destroy_member(cluster, member);
        }
    }
    registry_settle(cluster);
    destroy_job(cluster, job);
}

static bool make_room_for_job(struct cluster *cluster, const char *tenant)
{
    if (fair_table_has_room(&cluster->job_shares, tenant, 1))
        return true;
    /* Jobs may have ended in this very batch of reports. */
    registry_settle(cluster);

    struct cluster_job *victim = fair_table_victim(&cluster->job_shares, tenant, 1);

    if (!victim || victim->handle)
        log_warning(cluster->options.log, "tenant %s has too many running jobs",
                    victim ? victim->key.tenant : tenant);
    if (victim)
        evict_job(cluster, victim);
    return victim != NULL;
}

static struct cluster_job *find_job(struct cluster *cluster, const struct job_key *key)
{
    struct cluster_job *job = map_get(&cluster->jobs, key, sizeof *key);

    if (job || !make_room_for_job(cluster, key->tenant) || !(job = calloc(1, sizeof *job)))
        return job;
    job->key = *key;
    job->weight = tenant_weight(&cluster->options, key->tenant);
    job->ended_ns = cluster->now_ns;
    if (fair_table_add(&cluster->job_shares, key->tenant, &job->share, job, 1) &&
        map_put(&cluster->jobs, key, sizeof *key, job))
        return job;
    destroy_job(cluster, job);
    return NULL;
}

static struct communicator *find_communicator(struct cluster_job *job,
                                              const struct report_member *description)
{
    const uint64_t id = description->stream_id;
    struct communicator *communicator = map_get(&job->communicators, &id, sizeof id);

    if (communicator)
        return communicator->size == description->size ? communicator : NULL;
    communicator = calloc(1, sizeof *communicator);
    if (!communicator || !map_put(&job->communicators, &id, sizeof id, communicator)) {
        free(communicator);
        return NULL;
    }
    communicator->id = id;
    communicator->size = description->size;
    communicator->job = job;
    communicator->reporter = NO_REPORTER;
    streams_init(&communicator->stream, communicator, NULL);
    return communicator;
}

static bool make_room_for_member(struct cluster *cluster, const struct session *session,
                                 const char *tenant)
{
    struct cluster_member *victim = fair_table_victim(&session->member_shares, tenant, 1);

    if (victim)
        destroy_member(cluster, victim);
    return fair_table_has_room(&session->member_shares, tenant, 1);
}

static struct cluster_member *find_member(struct cluster *cluster, struct session *session,
                                          const struct report_member *description)
{
    const uint64_t id = description->member;
    struct cluster_member *member = map_get(&session->members, &id, sizeof id);

    if (member)
        return member;

    const struct job_key key =
        job_key_of(description->job, access_tenant(session, description->tenant));
    struct cluster_job *job =
        make_room_for_member(cluster, session, key.tenant) ? find_job(cluster, &key) : NULL;
    struct communicator *communicator = job ? find_communicator(job, description) : NULL;

    if (!communicator || !(member = calloc(1, sizeof *member)))
        return NULL;
    if (!fair_table_add(&session->member_shares, key.tenant, &member->share, member, 1) ||
        !map_put(&session->members, &id, sizeof id, member)) {
        fair_table_remove(&session->member_shares, &member->share);
        free(member);
        return NULL;
    }
    member->id = id;
    member->session = session;
    member->communicator = communicator;
    member->last_stream = &communicator->stream;
    streams_init(&member->own_stream, communicator, member);
    LIST_INSERT_HEAD(&communicator->members, member, siblings);
    return member;
}

static void claim_ranks(struct cluster *cluster, struct cluster_member *member,
                        const struct report_member *description)
{
    struct map *member_by_rank = &member->communicator->member_by_rank;

    release_ranks(member);
    member->ranks = calloc(description->rank_count + 1, sizeof *member->ranks);
    for (size_t i = 0; member->ranks && i < description->rank_count; i++) {
        const struct report_rank *rank = &description->ranks[i];
        struct cluster_member *holder = map_get(member_by_rank, &rank->rank, sizeof rank->rank);

        if (holder == member || rank->rank >= member->communicator->size)
            continue;
        /* The same ranks under a new agent: their counts come with them, so the old ones go. */
        if (holder)
            destroy_member(cluster, holder);
        if (map_put(member_by_rank, &rank->rank, sizeof rank->rank, member))
            member->ranks[member->rank_count++] = *rank;
    }
}

/*
 * Whether its ranks are with an agent that began, on the same host and so by the same clock, after
 * this was said. A dead agent's last words can arrive late.
 */
static bool is_outdated(const struct cluster_member *member,
                        const struct report_member *description)
{
    const struct session *session = member->session;
    const struct cluster_member *holder =
        description->rank_count > 0
            ? map_get(&member->communicator->member_by_rank, &description->ranks->rank,
                      sizeof description->ranks->rank)
            : NULL;

    return holder && holder->session && holder->session != session &&
           holder->session->first_stamp_ns > session->stamp_ns &&
           strcmp(holder->session->host, session->host) == 0;
}

void registry_describe(struct cluster *cluster, struct session *session,
                       const struct report_member *description)
{
    struct cluster_member *member = find_member(cluster, session, description);

    if (!member) {
        cluster->dropped_messages++;
        return;
    }
    if (is_outdated(member, description)) {
        destroy_member(cluster, member);
        return;
    }
    member->described_serial = session->serial;
    nics_take_member(cluster, member, description);
    session->needs_nic_review = true;
    member->nic_bps = description->nic_bps;
    member->goodput = description->goodput;
    claim_ranks(cluster, member, description);
    streams_note_membership(cluster, member->communicator);
    cluster_touch_job(cluster, member->communicator->job);
    settings_sync_note_job(cluster, session, member->communicator->job);
    cluster_touch_session(cluster, session);
}

void registry_review_nics(struct cluster *cluster, struct session *session)
{
    const bool has_changed = session->needs_nic_review && nics_review_host(session);
    const struct cluster_member *member;

    session->needs_nic_review = false;
    if (!has_changed)
        return;
    MAP_FOR_EACH(member, &session->members)
        streams_note_membership(cluster, member->communicator);
}

void registry_note_release(struct cluster *cluster, struct session *session, bool is_released)
{
    const struct cluster_member *member;

    if (is_released == session->is_released)
        return;
    session->is_released = is_released;
    MAP_FOR_EACH(member, &session->members)
        cluster_touch_job(cluster, member->communicator->job);
    log_info(cluster->options.log, "the jobs of %s are %s", session->host,
             is_released ? "released" : "no longer released");
}

void registry_note_policy_snapshot(struct cluster_job *job,
                                   const struct member_policy_snapshot *snapshot)
{
    if (job->handle)
        return;
    job->snapshot = (struct policy_snapshot){snapshot->busy_s, snapshot->idle_s, snapshot->work_s,
                                             snapshot->debt_s};
    job->has_policy_snapshot = true;
}

/* How many of its ranks a live agent speaks for. Says what is in the way, if anything is. */
static uint32_t survey(const struct communicator *communicator, struct error *obstacle)
{
    const struct cluster_member *member;
    uint32_t rank_count = 0;

    LIST_FOREACH(member, &communicator->members, siblings) {
        if (!member->session)
            continue;
        rank_count += (uint32_t)member->rank_count;
        if (member->transfer)
            continue;
        if (member->session->node == FABRIC_NONE)
            error_format(obstacle,
                         "its host %s is not in the fabric; add it, or give `tactus agent --host` "
                         "its name there",
                         member->session->host);
        if (member->session->is_released)
            error_format(obstacle, "its host %s has released it", member->session->host);
    }
    if (rank_count > 0 && rank_count < communicator->size)
        error_format(obstacle, "is only partly covered: %" PRIu32 " of %" PRIu32 " ranks report",
                     rank_count, communicator->size);
    return rank_count;
}

/* Returns the size of the job's largest live communicator, or 0 where it has none. */
static uint32_t settle_communicators(struct cluster *cluster, struct cluster_job *job)
{
    struct communicator *communicator;
    uint32_t gpus = 0;

    MAP_FOR_EACH(communicator, &job->communicators) {
        if (survey(communicator, &job->obstacle) > 0) {
            gpus = communicator->size > gpus ? communicator->size : gpus;
            continue;
        }
        streams_close_all(cluster, communicator);
        if (!LIST_EMPTY(&communicator->members))
            continue;
        add_totals(&job->departed, &communicator->departed);
        map_remove(&job->communicators, &communicator->id, sizeof communicator->id);
        free(communicator);
    }
    return gpus;
}

/*
 * The engine must not count on a job that will not obey it, nor keep a link for one that may not
 * fill it.
 */
static void apply_settings(const struct settings *settings, struct cluster_job *job)
{
    const char *in_mode = settings_obstacle(settings, &job->key);

    job->mode = settings_mode(settings, &job->key);
    job->limit_bps = settings_limit_bps(settings, &job->key);
    if (in_mode)
        error_format(&job->obstacle, "%s", in_mode);
    else if (job->limit_bps > 0)
        error_format(&job->obstacle, "has an operator's limit");
}

static void begin_job(struct cluster *cluster, struct cluster_job *job,
                      const struct engine_job_info *info)
{
    job->handle = engine_add_job(cluster->engine, info, cluster->now_ns);
    if (job->handle && job->has_policy_snapshot)
        engine_restore_snapshot(cluster->engine, job->handle, &job->snapshot);
    job->has_policy_snapshot = false;
    log_info(cluster->options.log, "job %s has begun, for tenant %s", job->key.name,
             job->key.tenant);
}

static void settle_job(struct cluster *cluster, struct cluster_job *job)
{
    struct engine_job_info info = {.weight = job->weight};

    job->obstacle = job->doubtful_streams > 0 ? job->route_fault : (struct error){""};
    apply_settings(&cluster->settings, job);
    info.gpus = settle_communicators(cluster, job);
    info.partly_covered = job->obstacle.text[0] != '\0';
    if (info.gpus > 0 && job->handle) {
        engine_update_job(cluster->engine, job->handle, &info, cluster->now_ns);
    } else if (info.gpus > 0) {
        begin_job(cluster, job, &info);
    } else if (job->handle) {
        engine_remove_job(cluster->engine, job->handle, cluster->now_ns);
        job->handle = NULL;
        job->ended_ns = cluster->now_ns;
        log_info(cluster->options.log, "job %s has ended, or gone out of sight, for tenant %s",
                 job->key.name, job->key.tenant);
    }
    fair_table_set_ended(&job->share, info.gpus == 0);
}

void registry_settle(struct cluster *cluster)
{
    for (struct cluster_job *job; (job = TAILQ_FIRST(&cluster->due_jobs));) {
        TAILQ_REMOVE(&cluster->due_jobs, job, due);
        job->is_due = false;
        settle_job(cluster, job);
    }
}

static void forget_orphans(struct cluster *cluster, const struct cluster_job *job,
                           int64_t before_ns)
{
    const struct communicator *communicator;

    MAP_FOR_EACH(communicator, &job->communicators) {
        struct cluster_member *next = LIST_FIRST(&communicator->members);

        for (struct cluster_member *member; (member = next);) {
            next = LIST_NEXT(member, siblings);
            if (!member->session && member->orphaned_ns < before_ns)
                registry_remove_member(cluster, member);
        }
    }
}

void registry_forget(struct cluster *cluster, int64_t before_ns)
{
    struct cluster_job *job;

    MAP_FOR_EACH(job, &cluster->jobs)
        forget_orphans(cluster, job, before_ns);
    registry_settle(cluster);
    MAP_FOR_EACH(job, &cluster->jobs) {
        if (map_count(&job->communicators) == 0 && job->ended_ns < before_ns)
            destroy_job(cluster, job);
    }
}
