#include "scheduler/core/health.h"

#include "analysis/health/job_health.h"
#include "common/base/random.h"

/* As often as agents report their workers. */
#define REVIEW_NS (500 * MILLISECOND_NS)

/* How often a health that has a cause is recorded again. */
#define RECORD_NS (10 * SECOND_NS)

/* A finding that passes sooner is no evidence against hardware. */
#define LASTING_NS (5 * SECOND_NS)

struct watched_job {
    struct job_key key;
    struct job_health *health;
    struct named_links links; /* of the latest connections that were examined */

    /* What was last logged and recorded. */
    enum health_state state;
    uint64_t digest;
    int64_t changed_ns;
    int64_t recorded_ns;

    /* During a review. */
    struct health_watch *watch;
    const struct cluster_job *job;
    uint32_t examined_count;
};

static void drop(struct health_watch *watch, struct watched_job *watched)
{
    map_remove(&watch->jobs, &watched->key, sizeof watched->key);
    job_health_destroy(watched->health);
    named_links_clear(&watched->links);
    free(watched);
}

void health_watch_clear(struct health_watch *watch)
{
    struct watched_job *watched;

    MAP_FOR_EACH(watched, &watch->jobs)
        drop(watch, watched);
    suspects_clear(&watch->suspects);
    health_paths_clear(&watch->paths);
}

static struct job_health *find_health(struct health_watch *watch, const struct cluster_job *job)
{
    struct watched_job *watched =
        map_get_or_add(&watch->jobs, &job->key, sizeof job->key, sizeof *watched);

    if (!watched || watched->health)
        return watched ? watched->health : NULL;
    watched->key = job->key;
    watched->health = job_health_create();
    if (watched->health)
        return watched->health;
    drop(watch, watched);
    return NULL;
}

static struct health_origin origin_of(const struct health_watch *watch,
                                      const struct session *session)
{
    return (struct health_origin){session->id, session->host,
                                  session->peer.identity.role != ROLE_TENANT,
                                  watch->context->now_ns};
}

void health_watch_take_position(struct health_watch *watch, const struct cluster_member *member,
                                const struct report_position *report)
{
    const struct health_origin origin = origin_of(watch, member->session);
    struct job_health *health = find_health(watch, member->job);

    if (health)
        job_health_take_position(health, &origin, member->communicator->id,
                                 member->communicator->size, report);
}

void health_watch_take_worker(struct health_watch *watch, const struct cluster_member *member,
                              const struct report_worker *report)
{
    const struct health_origin origin = origin_of(watch, member->session);
    struct job_health *health = find_health(watch, member->job);

    if (health)
        job_health_take_worker(health, &origin, report);
}

static void ask(void *context, uint64_t communicator, uint32_t rank, uint32_t details)
{
    const struct watched_job *watched = context;
    struct cluster_member *member = cluster_find_rank(watched->job, communicator, rank);

    if (!member)
        return;
    member->wanted_details |= details;
    context_touch_session(watched->watch->context, member->session);
}

static struct path_answer examine_paths(void *context, const struct path_question *question)
{
    struct watched_job *watched = context;

    watched->examined_count++;
    return health_paths_examine(&watched->watch->paths, watched->job, question, &watched->links);
}

static struct health describe(const struct watched_job *watched)
{
    struct health health = *job_health_current(watched->health);

    if (health.connection_count > 0) {
        health.links = watched->links.items;
        health.link_count = watched->links.count;
    }
    return health;
}

struct health health_watch_describe(const struct health_watch *watch, const struct cluster_job *job)
{
    const struct watched_job *watched = map_get(&watch->jobs, &job->key, sizeof job->key);

    return watched && job->is_running ? describe(watched) : (struct health){0};
}

/* Of the cause and the culprits. 0 for a job that is well. */
static uint64_t digest_of(const struct health *health)
{
    uint64_t digest = health->cause;

    for (size_t i = 0; i < health->rank_count; i++)
        digest = random_mix(digest, health->ranks[i].rank);
    return digest;
}

static void log_change(struct log *log, const struct watched_job *watched,
                       const struct health *health)
{
    const enum health_state state = health_state_of(health->cause);

    if (state != HEALTH_OK)
        log_warning(log, "job %s of tenant %s is %s (%s): %s", watched->key.name,
                    watched->key.tenant, state == HEALTH_STALLED ? "stalled" : "slowed",
                    health_cause_code(health->cause), health->text);
    else if (watched->state != HEALTH_OK)
        log_info(log, "job %s of tenant %s is no longer %s", watched->key.name, watched->key.tenant,
                 watched->state == HEALTH_STALLED ? "stalled" : "slowed");
}

static void announce(struct health_watch *watch, struct watched_job *watched,
                     const struct health *health)
{
    const int64_t now_ns = watch->context->now_ns;
    const uint64_t digest = digest_of(health);

    if (digest != watched->digest) {
        log_change(watch->context->log, watched, health);
        watched->changed_ns = now_ns;
    }
    if (digest != watched->digest || (digest != 0 && now_ns - watched->recorded_ns >= RECORD_NS)) {
        journal_health(watch->journal, &watched->key, health);
        watched->recorded_ns = now_ns;
    }
    watched->state = health_state_of(health->cause);
    watched->digest = digest;
}

static void review(struct health_watch *watch, struct watched_job *watched,
                   const struct cluster_job *job)
{
    const struct health_site site = {watched, ask, examine_paths, job->limit_bps > 0};

    watched->watch = watch;
    watched->job = job;
    watched->examined_count = 0;
    job_health_review(watched->health, &site, watch->context->now_ns);
    /* Parts of the job have faults of their own, and the links may be another part's. */
    if (watched->examined_count > 1)
        named_links_clear(&watched->links);

    const struct health health = describe(watched);

    announce(watch, watched, &health);
    /* A tenant's own agent could give any host's name. */
    if (job_health_is_trusted(watched->health) &&
        watch->context->now_ns - watched->changed_ns >= LASTING_NS)
        suspects_note(&watch->suspects, &job->key, &health, watch->context->now_ns);
}

void health_watch_review(struct health_watch *watch)
{
    struct watched_job *watched;

    if (watch->context->now_ns - watch->reviewed_ns < REVIEW_NS)
        return;
    watch->reviewed_ns = watch->context->now_ns;
    MAP_FOR_EACH(watched, &watch->jobs) {
        const struct cluster_job *job =
            map_get(&watch->paths.registry->jobs, &watched->key, sizeof watched->key);

        if (job && (job->is_running || job->is_due)) {
            review(watch, watched, job);
            continue;
        }
        if (watched->digest != 0)
            journal_health(watch->journal, &watched->key, &(struct health){0});
        drop(watch, watched);
    }
    suspects_forget(&watch->suspects, watch->context->now_ns);
}
