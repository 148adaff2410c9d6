/* Answers questions from the store. */
#include "analysis/attribution/reblame.h"
#include "analysis/attribution/store.h"
#include "analysis/attribution/store_data.h"

#include <math.h>

/* A job's slowdown is that of its latest so many seconds, unless it has been idle for long. */
#define RECENT_SECONDS 10
#define IDLE_SECONDS 60

/* A cause is not worth naming in a status if it adds less than this to the time of collectives. */
#define NOTABLE 0.05

/* What is left of a sum when its parts have been taken away again, in floats. */
#define ROUNDING 1e-4

#define MAX_CAUSES (STORE_SLICES * SLICE_MAX_ENTRIES + EPISODES_MAX + CAUSES)

/* What the store has of one job. Either part may be NULL. */
struct subject {
    const struct job_losses *losses;
    const struct job_episodes *episodes;
};

static void add_sums(struct sums *sums, const struct sums *part)
{
    sums->collectives += part->collectives;
    sums->solo_s += part->solo_s;
    for (enum cause cause = 0; cause < CAUSES; cause++)
        sums->lost_s[cause] += part->lost_s[cause];
}

static bool meets(const struct slice *slice, struct window window)
{
    return slice->sums.collectives > 0 && window.first_second <= window.last_second &&
           slice->last_second >= window.first_second && slice->first_second <= window.last_second;
}

static struct subject subject_of(const struct attribution_store *store, const struct job_key *key)
{
    return (struct subject){map_get(&store->jobs, key, sizeof *key),
                            episodes_of(&store->episodes, key)};
}

/* Two are enough to refuse. */
struct namesakes {
    const struct job_key *first;
    const struct job_key *second;
};

static void consider(struct namesakes *namesakes, const struct job_key *key, const char *job,
                     const char *tenant)
{
    if (strcmp(key->name, job) != 0 || (*tenant && strcmp(key->tenant, tenant) != 0))
        return;
    if (!namesakes->first)
        namesakes->first = key;
    else if (!namesakes->second && strcmp(namesakes->first->tenant, key->tenant) != 0)
        namesakes->second = key;
}

static struct namesakes find_namesakes(const struct attribution_store *store, const char *job,
                                       const char *tenant)
{
    struct namesakes namesakes = {0};
    const struct job_losses *losses;
    const struct job_episodes *episodes;

    MAP_FOR_EACH(losses, &store->jobs)
        consider(&namesakes, &losses->key, job, tenant);
    MAP_FOR_EACH(episodes, &store->episodes.jobs)
        consider(&namesakes, &episodes->key, job, tenant);
    return namesakes;
}

bool store_knows(struct attribution_store *store, const char *job, const char *tenant)
{
    pthread_mutex_lock(&store->lock);

    const bool is_known = find_namesakes(store, job, tenant).first != NULL;

    pthread_mutex_unlock(&store->lock);
    return is_known;
}

static const struct job_key *choose_job(const struct attribution_store *store,
                                        const struct request *request, struct error *error)
{
    const struct namesakes found = find_namesakes(store, request->job, request->tenant);

    if (found.second) {
        error_format(error, "tenants %s and %s each have a job named %s; give --tenant",
                     found.first->tenant, found.second->tenant, request->job);
        return NULL;
    }
    if (!found.first)
        error_format(error,
                     "nothing is known of a job named %s; a job counts once it stalls or "
                     "straggles, or from a few seconds after "
                     "its first large collective over links of known speed",
                     request->job);
    return found.first;
}

static int64_t distance(struct window run, int64_t second)
{
    return clock_later(clock_later(run.first_second - second, second - run.last_second), 0);
}

/*
 * A second in which one run ended and the next began is the earlier one's, whose last collective
 * may hold a whole stall. The oldest run has all the time before it.
 */
static int64_t start_of(const struct job_losses *losses, const struct window *run)
{
    if (run == losses->runs)
        return 0;
    return run->first_second +
           (run[-1].last_second >= run->first_second && run->last_second > run->first_second);
}

static struct reblamed read_slice(struct subject job, const struct slice *slice)
{
    const struct window *run = &job.losses->runs[job.losses->run_count - 1];

    while (run > job.losses->runs && start_of(job.losses, run) > slice->first_second)
        run--;
    return reblame_slice(slice, job.episodes, start_of(job.losses, run) * SECOND_NS);
}

/* The part of the window that falls to the run that was nearest to that second. */
static struct window within_a_run(const struct job_losses *losses, struct window window,
                                  int64_t second)
{
    const struct window *nearest = losses->runs;

    for (const struct window *run = nearest; run < losses->runs + losses->run_count; run++)
        nearest = distance(*run, second) <= distance(*nearest, second) ? run : nearest;
    if (nearest > losses->runs)
        window.first_second = clock_later(window.first_second, start_of(losses, nearest));
    if (nearest + 1 < losses->runs + losses->run_count)
        window.last_second = clock_earlier(window.last_second, nearest->last_second);
    return window;
}

static struct window window_asked(const struct request *request, int64_t latest_second)
{
    const int64_t length_ns =
        clock_earlier(clock_later(request->duration_ns, SECOND_NS), STORE_MAX_WINDOW_NS);
    const int64_t seconds = (length_ns + SECOND_NS - 1) / SECOND_NS;
    const int64_t last_second =
        request->at_unix_ns ? (request->at_unix_ns + length_ns / 2 - 1) / SECOND_NS : latest_second;

    return (struct window){last_second - seconds + 1, last_second};
}

static struct window choose_window(const struct job_losses *losses, const struct request *request)
{
    return within_a_run(losses, window_asked(request, losses->last_second),
                        request->at_unix_ns ? request->at_unix_ns / SECOND_NS
                                            : losses->last_second);
}

static struct archive_span span_of(struct window window)
{
    return (struct archive_span){window.first_second * SECOND_NS,
                                 (window.last_second + 1) * SECOND_NS};
}

static struct archive_span span_of_episodes(const struct job_losses *losses,
                                            const struct request *request)
{
    if (request->at_unix_ns)
        return span_of(window_asked(request, 0));
    return (struct archive_span){
        losses ? start_of(losses, &losses->runs[losses->run_count - 1]) * SECOND_NS : 0, NEVER_NS};
}

/* A cause whose party is the same but for its later links. NULL where there is none yet. */
static struct explanation_cause *find_cause(struct explanation_cause *causes, size_t count,
                                            const struct party *party)
{
    const char *tenant = party_next_name(party->names);
    const char *host = party_next_name(tenant);

    for (struct explanation_cause *cause = causes; cause < causes + count; cause++) {
        if (cause->cause == party->cause && !reblame_made(cause) &&
            cause->is_guess == party->is_guess && strcmp(cause->job, party->names) == 0 &&
            strcmp(cause->tenant, tenant) == 0 && strcmp(cause->host, host) == 0 &&
            (cause->link_count > 0) == (party->link_count > 0) &&
            (party->link_count == 0 || strcmp(cause->links[0].name, party_next_name(host)) == 0))
            return cause;
    }
    return NULL;
}

static bool describe_party(const struct party *party, msgpack_zone *zone,
                           struct explanation_cause *cause)
{
    const size_t bytes =
        party->key_bytes - (offsetof(struct party, names) - offsetof(struct party, nominal_bps));
    char *names = msgpack_zone_malloc(zone, bytes);
    struct explanation_link *links = msgpack_zone_malloc(zone, CAUSE_MAX_LINKS * sizeof *links);

    if (!names || !links)
        return false;
    *cause = (struct explanation_cause){.cause = party->cause,
                                        .job = memcpy(names, party->names, bytes),
                                        .links = links,
                                        .link_count = party->link_count,
                                        .more_links = party->more_links,
                                        .is_guess = party->is_guess,
                                        .nominal_bps = party->nominal_bps};
    cause->tenant = party_next_name(cause->job);
    cause->host = party_next_name(cause->tenant);
    for (size_t i = 0; i < party->link_count; i++)
        links[i].name = party_next_name(i == 0 ? cause->host : links[i - 1].name);
    return true;
}

static void add_entry(const struct entry *entry, msgpack_zone *zone,
                      struct explanation_cause *causes, size_t *count)
{
    struct explanation_cause *cause = find_cause(causes, *count, entry->party);

    if (!cause && describe_party(entry->party, zone, &causes[*count]))
        cause = &causes[(*count)++];
    if (!cause)
        return;
    cause->lost_s += entry->lost_s;
    cause->rate_bps += (entry->rate_bps - cause->rate_bps) * (entry->lost_s / cause->lost_s);
}

/* What no entry accounts for goes to a cause of its kind that has no party. */
static void add_remainder(enum cause kind, double total_s, struct explanation_cause *causes,
                          size_t *count)
{
    struct explanation_cause *bare = NULL;
    double rest_s = total_s;

    for (struct explanation_cause *cause = causes; cause < causes + *count; cause++) {
        if (cause->cause != kind)
            continue;
        rest_s -= cause->lost_s;
        bare = cause->link_count == 0 && !reblame_made(cause) && !*cause->host ? cause : bare;
    }
    if (rest_s <= ROUNDING * total_s)
        return;
    if (bare)
        bare->lost_s += rest_s;
    else
        causes[(*count)++] = (struct explanation_cause){
            kind, rest_s, .job = "", .tenant = "", .host = "", .is_guess = kind == CAUSE_SUSPECT};
}

static int compare_costliest_first(const void *a, const void *b)
{
    const struct explanation_cause *first = a;
    const struct explanation_cause *second = b;

    return (first->lost_s < second->lost_s) - (first->lost_s > second->lost_s);
}

/* False when memory runs out. */
static bool explain_losses(struct subject job, struct window window, msgpack_zone *zone,
                           struct explanation *explanation)
{
    const bool is_recent = window.first_second > job.losses->last_second - STORE_SLICES;
    const struct slice *slices = job.losses->slices[is_recent ? TIER_SECONDS : TIER_MINUTES];
    struct explanation_cause *causes = msgpack_zone_malloc(zone, MAX_CAUSES * sizeof *causes);
    struct window covered = {INT64_MAX, 0};
    struct sums sums = {0};
    size_t count = 0;

    for (const struct slice *slice = slices; causes && slice < slices + STORE_SLICES; slice++) {
        if (!meets(slice, window))
            continue;

        const struct reblamed reading = read_slice(job, slice);

        covered.first_second = clock_earlier(covered.first_second, slice->first_second);
        covered.last_second = clock_later(covered.last_second, slice->last_second);
        add_sums(&sums, &reading.slice.sums);
        for (size_t i = 0; i < SLICE_MAX_ENTRIES; i++) {
            if (reading.slice.entries[i].party)
                add_entry(&reading.slice.entries[i], zone, causes, &count);
        }
        reblame_add_cause(&reading, zone, causes, &count);
    }
    if (sums.collectives == 0)
        return causes != NULL;
    for (enum cause kind = 0; kind < CAUSES; kind++)
        add_remainder(kind, sums.lost_s[kind], causes, &count);
    qsort(causes, count, sizeof *causes, compare_costliest_first);
    *explanation = (struct explanation){.from_unix_ns = span_of(covered).from_ns,
                                        .to_unix_ns = span_of(covered).to_ns,
                                        .collectives = sums.collectives,
                                        .solo_s = sums.solo_s,
                                        .causes = causes,
                                        .cause_count = count};
    return true;
}

static bool explain(const struct attribution_store *store, const struct job_key *key,
                    const struct request *request, msgpack_zone *zone,
                    struct explanation *explanation, struct error *error)
{
    const struct subject job = subject_of(store, key);
    struct job_key *names = msgpack_zone_malloc(zone, sizeof *names);

    *explanation = (struct explanation){0};
    if (!names ||
        (job.losses &&
         !explain_losses(job, choose_window(job.losses, request), zone, explanation)) ||
        !episodes_list(job.episodes, span_of_episodes(job.losses, request), zone, explanation))
        return error_no_memory(error);
    *names = *key;
    explanation->job = names->name;
    explanation->tenant = names->tenant;
    if (explanation->collectives > 0)
        return true;
    if (explanation->episode_count == 0)
        return error_set(error,
                         "no collective of %s is known to have ended at that time, and no stall or "
                         "straggler is known",
                         key->name);
    explanation->from_unix_ns = explanation->episodes[0].from_unix_ns;
    explanation->to_unix_ns = explanation->episodes[explanation->episode_count - 1].to_unix_ns;
    return true;
}

bool store_explain(struct attribution_store *store, const struct request *request,
                   msgpack_zone *zone, struct explanation *explanation, struct error *error)
{
    pthread_mutex_lock(&store->lock);

    const struct job_key *key = choose_job(store, request, error);
    const bool is_explained = key && explain(store, key, request, zone, explanation, error);

    pthread_mutex_unlock(&store->lock);
    return is_explained;
}

static void summarise_recent(struct subject subject, struct status_job *job)
{
    const struct job_losses *losses = subject.losses;
    const struct window recent = {clock_later(losses->last_second - RECENT_SECONDS + 1, 0),
                                  losses->last_second};
    const struct window window = within_a_run(losses, recent, losses->last_second);
    struct sums sums = {0};
    enum cause worst = 0;
    double took_s = 0;

    for (int64_t second = window.first_second; second <= window.last_second; second++) {
        const struct slice *slice = &losses->slices[TIER_SECONDS][second % STORE_SLICES];

        if (!meets(slice, window))
            continue;

        const struct reblamed reading = read_slice(subject, slice);

        add_sums(&sums, &reading.slice.sums);
    }
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        took_s += sums.lost_s[cause];
        worst = sums.lost_s[cause] > sums.lost_s[worst] ? cause : worst;
    }
    job->slowdown = sums.solo_s > 0 ? 1 + took_s / sums.solo_s : 0;
    job->has_cause = sums.lost_s[worst] > NOTABLE * sums.solo_s;
    job->cause = worst;
}

void store_summarise(struct attribution_store *store, msgpack_zone *zone, struct status_job *job)
{
    const struct job_key key = job_key_of(job->name, job->tenant);
    struct status_loss *totals = msgpack_zone_malloc(zone, CAUSES * sizeof *totals);

    pthread_mutex_lock(&store->lock);

    const struct subject subject = subject_of(store, &key);
    const struct job_losses *losses = subject.losses;

    if (losses && losses->last_second > store->closed_second - IDLE_SECONDS)
        summarise_recent(subject, job);
    job->solo_s = losses ? losses->total.solo_s : 0;
    job->losses = totals;
    for (enum cause cause = 0; losses && totals && cause < CAUSES; cause++) {
        if (losses->total.lost_s[cause] > 0)
            totals[job->loss_count++] = (struct status_loss){cause, losses->total.lost_s[cause]};
    }
    pthread_mutex_unlock(&store->lock);
}
