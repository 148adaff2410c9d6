#include "analysis/attribution/episodes.h"

#include "analysis/recording/health_copy.h"

/* Far more than a scheduler says of one job. */
#define MAX_HEALTH_BYTES (64 << 10)

/* Two findings that began within this time are readings of one fault. */
#define SAME_START_NS SECOND_NS

/* A straggler is found only after some late collectives, which look no different from the rest. */
#define STRAGGLER_LEAD_NS (10 * SECOND_NS)

static void remove_episode(struct episodes *episodes, struct episode *episode)
{
    struct job_episodes *job = episode->job;

    TAILQ_REMOVE(&job->list, episode, siblings);
    fair_table_remove(&episodes->shares, &episode->share);
    free(episode->health);
    free(episode);
    if (--job->count > 0)
        return;
    map_remove(&episodes->jobs, &job->key, sizeof job->key);
    free(job);
}

static void forget(struct episodes *episodes, struct episode *episode)
{
    episode->job->forgotten_ns = clock_later(episode->job->forgotten_ns, episode->to_ns);
    remove_episode(episodes, episode);
}

static struct episode *first_to_forget(const struct job_episodes *job)
{
    struct episode *episode;

    TAILQ_FOREACH(episode, &job->list, siblings) {
        if (episode->has_ended && health_state_of(episode->health->cause) == HEALTH_OK)
            return episode;
    }
    return TAILQ_FIRST(&job->list);
}

static bool make_room(struct episodes *episodes, const char *tenant, size_t bytes)
{
    for (struct episode *victim; (victim = fair_table_victim(&episodes->shares, tenant, bytes));)
        forget(episodes, victim);
    return fair_table_has_room(&episodes->shares, tenant, bytes);
}

static struct job_episodes *find_or_add_job(struct episodes *episodes, const struct job_key *key)
{
    struct job_episodes *job = map_get_or_add(&episodes->jobs, key, sizeof *key, sizeof *job);

    if (job && job->count == 0) {
        job->key = *key;
        TAILQ_INIT(&job->list);
    }
    return job;
}

static size_t bytes_for(const struct health *health)
{
    return sizeof(struct job_episodes) + sizeof(struct episode) + health_copy_bytes(health);
}

/* It follows the job's others. False when memory runs out. */
static bool append(struct episodes *episodes, const struct job_key *key,
                   const struct health *health, struct archive_span span)
{
    struct episode *episode = calloc(1, sizeof *episode);
    struct job_episodes *job = episode ? find_or_add_job(episodes, key) : NULL;

    if (!job) {
        free(episode);
        return false;
    }
    *episode = (struct episode){.job = job, .from_ns = span.from_ns, .to_ns = span.to_ns};
    episode->health = health_copy(health, malloc(health_copy_bytes(health)));
    TAILQ_INSERT_TAIL(&job->list, episode, siblings);
    job->count++;
    if (episode->health &&
        fair_table_add(&episodes->shares, key->tenant, &episode->share, episode, bytes_for(health)))
        return true;
    remove_episode(episodes, episode);
    return false;
}

/* The connections that a bad link slows come and go, so they make no new episode. */
static bool blame_the_same(const struct health *a, const struct health *b)
{
    bool is_same = a->cause == b->cause && a->rank_count == b->rank_count;

    for (size_t i = 0; is_same && i < a->rank_count; i++)
        is_same = a->ranks[i].rank == b->ranks[i].rank;
    return is_same;
}

static void replace(struct episodes *episodes, struct episode *last, const struct health *health,
                    struct archive_span span)
{
    if (append(episodes, &last->job->key, health, span))
        remove_episode(episodes, last);
}

static void prolong(struct episodes *episodes, struct episode *last, const struct health *health,
                    struct archive_span span)
{
    const struct episode *before = TAILQ_PREV(last, episode_list, siblings);

    last->from_ns =
        clock_earlier(last->from_ns, clock_later(span.from_ns, before ? before->to_ns : 0));
    last->to_ns = span.to_ns;
    if (health->cost >= last->health->cost)
        replace(episodes, last, health, (struct archive_span){last->from_ns, last->to_ns});
}

/*
 * It ends where the next finding began, unless that is a new reading of the same fault, which then
 * takes over from now. After a silence, nobody knows when it ended.
 */
static void end(struct episode *last, struct archive_span next)
{
    fair_table_set_ended(&last->share, true);
    if (last->has_ended || next.to_ns - last->to_ns > EPISODE_SILENCE_NS)
        return;
    last->to_ns = next.from_ns > last->from_ns + SAME_START_NS ? next.from_ns : next.to_ns;
    last->has_ended = true;
}

/* A job counts as idle until the cause of its silence is found. */
static bool was_start_of_stall(const struct episode *last, const struct health *health,
                               struct archive_span span)
{
    return last->health->cause == HEALTH_IDLE && health_state_of(health->cause) == HEALTH_STALLED &&
           span.from_ns <= last->from_ns + SAME_START_NS;
}

bool episodes_take(struct episodes *episodes, const struct job_key *key,
                   const struct health *health, int64_t time_ns)
{
    const bool is_kept = health->cause != HEALTH_NO_CAUSE &&
                         health_copy_bytes(health) <= MAX_HEALTH_BYTES &&
                         make_room(episodes, key->tenant, bytes_for(health));
    const int64_t since_ns = is_kept ? (int64_t)(health->since_s * (double)SECOND_NS) : 0;
    struct archive_span span = {clock_later(time_ns - since_ns, 0), time_ns};
    const struct job_episodes *job = episodes_of(episodes, key);
    struct episode *last = job ? TAILQ_LAST(&job->list, episode_list) : NULL;

    if (last && time_ns < last->to_ns)
        return false;
    if (last && !last->has_ended && blame_the_same(last->health, health) &&
        span.from_ns - last->to_ns <= EPISODE_SILENCE_NS) {
        prolong(episodes, last, is_kept ? health : last->health, span);
        return true;
    }
    if (last && is_kept && was_start_of_stall(last, health, span)) {
        replace(episodes, last, health, (struct archive_span){last->from_ns, time_ns});
        return true;
    }
    if (last) {
        end(last, span);
        span.from_ns = clock_later(span.from_ns, last->to_ns);
    }
    if (is_kept && append(episodes, key, health, span) && job && job->count > EPISODES_MAX)
        forget(episodes, first_to_forget(job));
    return false;
}

void episodes_expire(struct episodes *episodes, int64_t before_ns)
{
    struct job_episodes *job;

    MAP_FOR_EACH(job, &episodes->jobs) {
        struct episode *next = TAILQ_FIRST(&job->list);

        while (next && next->to_ns < before_ns) {
            struct episode *expired = next;

            next = TAILQ_NEXT(next, siblings);
            remove_episode(episodes, expired);
        }
    }
}

const struct job_episodes *episodes_of(const struct episodes *episodes, const struct job_key *key)
{
    return map_get(&episodes->jobs, key, sizeof *key);
}

/* One that has not ended may have lasted until its next record is overdue. */
static int64_t reach_ns(const struct episode *episode)
{
    return episode->to_ns + (episode->has_ended ? 0 : EPISODE_SILENCE_NS);
}

const struct health *episodes_find_fault(const struct job_episodes *job, struct archive_span span,
                                         int64_t run_start_ns)
{
    const struct health *found = NULL;
    int64_t longest_ns = INT64_MIN;

    for (const struct episode *episode = job ? TAILQ_FIRST(&job->list) : NULL; episode;
         episode = TAILQ_NEXT(episode, siblings)) {
        const enum health_state state = health_state_of(episode->health->cause);
        const int64_t lead_ns = state == HEALTH_STRAGGLER ? STRAGGLER_LEAD_NS : 0;
        const int64_t shared_ns = clock_earlier(reach_ns(episode), span.to_ns) -
                                  clock_later(episode->from_ns, span.from_ns);

        if (state == HEALTH_OK || episode->from_ns - lead_ns >= span.to_ns ||
            reach_ns(episode) + EPISODES_AFTERMATH_NS <= span.from_ns ||
            reach_ns(episode) <= run_start_ns || shared_ns < longest_ns)
            continue;
        found = episode->health;
        longest_ns = shared_ns;
    }
    return found;
}

bool episodes_blames_ranks(const struct health *fault)
{
    return fault && fault->rank_count > 0 && !health_blames_network(fault->cause) &&
           fault->cause != HEALTH_UNEXPLAINED;
}

/* A text may begin with the length of the silence when it was recorded. The episode is longer. */
static const char *without_length(const char *text)
{
    static const char opening[] = "no collective for ";
    const char *rest = strstr(text, "; ");

    return rest && strncmp(text, opening, sizeof opening - 1) == 0 ? rest + 2 : text;
}

bool episodes_list(const struct job_episodes *job, struct archive_span span, msgpack_zone *zone,
                   struct explanation *explanation)
{
    const struct episode *episode;

    if (!job)
        return true;

    struct explanation_episode *list = msgpack_zone_malloc(zone, job->count * sizeof *list);

    explanation->episodes = list;
    explanation->lacks_episodes = job->forgotten_ns > 0 && job->forgotten_ns > span.from_ns;
    TAILQ_FOREACH(episode, &job->list, siblings) {
        if (episode->from_ns >= span.to_ns || reach_ns(episode) < span.from_ns)
            continue;

        struct health *health = health_copy(
            episode->health, msgpack_zone_malloc(zone, health_copy_bytes(episode->health)));

        if (!list || !health)
            return false;
        health->text = without_length(health->text);
        health->since_s = clock_seconds(episode->to_ns - episode->from_ns);
        list[explanation->episode_count++] = (struct explanation_episode){
            episode->from_ns, episode->to_ns, episode->has_ended ? EPISODE_ENDED : EPISODE_CUT_OFF,
            *health};
    }
    return true;
}
