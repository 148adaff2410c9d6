#include "analysis/attribution/run_choice.h"

/* The runs of one name, in order. */
struct namesakes {
    size_t *indices;
    size_t count;
    size_t capacity;
};

static bool add_run(struct runs *runs, struct map *by_key, const struct archive_job *job)
{
    struct namesakes *namesakes =
        map_get_or_add(by_key, job->key, sizeof *job->key, sizeof *namesakes);

    return namesakes &&
           ARRAY_APPEND(runs->items, runs->capacity, runs->count,
                        (struct run){*job, job->last_ns}) &&
           ARRAY_APPEND(namesakes->indices, namesakes->capacity, namesakes->count, runs->count - 1);
}

/* The stretch belongs to the last run of its name that began before it, or else to the first. */
static bool add_health(struct runs *runs, struct map *by_key, const struct job_key *key,
                       struct archive_span stretch)
{
    const struct namesakes *namesakes = map_get(by_key, key, sizeof *key);
    int64_t next_ns = NEVER_NS;

    if (!namesakes) {
        struct archive_job job = {key, 1, "", 0, stretch.from_ns, stretch.to_ns};

        name_copy(job.label, key->name);
        return add_run(runs, by_key, &job);
    }
    for (size_t i = namesakes->count; i-- > 0 && next_ns > stretch.from_ns;) {
        struct run *run = &runs->items[namesakes->indices[i]];

        if (run->job.first_ns <= stretch.to_ns)
            run->until_ns = clock_later(run->until_ns, clock_earlier(stretch.to_ns, next_ns - 1));
        if (i == 0)
            run->job.first_ns = clock_earlier(run->job.first_ns, stretch.from_ns);
        next_ns = run->job.first_ns;
    }
    return true;
}

static bool add_log(struct runs *runs, struct map *by_key, const struct archive_health_log *log,
                    int64_t base_ns)
{
    for (size_t i = 0; i < log->stretch_count; i++) {
        const struct archive_span stretch = {base_ns + log->stretches[i].from_ns,
                                             base_ns + log->stretches[i].to_ns};

        if (!add_health(runs, by_key, &log->key, stretch))
            return false;
    }
    return true;
}

bool runs_find(struct runs *runs, const struct archive *archive)
{
    struct map by_key = {0};
    const struct archive_health_log *log;
    struct namesakes *namesakes;
    bool ok = true;

    for (size_t i = 0; ok && i < archive->job_count; i++)
        ok = add_run(runs, &by_key, &archive->jobs[i]);
    for (size_t i = 0; ok && i < archive->epoch_count; i++) {
        MAP_FOR_EACH(log, &archive->epochs[i]->health_logs)
            ok = ok && add_log(runs, &by_key, log, archive->epochs[i]->base_ns);
    }
    MAP_FOR_EACH(namesakes, &by_key)
        free(namesakes->indices);
    map_free_values(&by_key);
    return ok;
}

void runs_clear(struct runs *runs)
{
    free(runs->items);
    *runs = (struct runs){0};
}

enum label_match runs_match(const struct runs *runs, const struct run *run,
                            const struct request *request)
{
    const enum label_match match = labels_match(&run->job, request->job);

    if (*request->tenant && strcmp(request->tenant, run->job.key->tenant) != 0)
        return LABEL_NONE;
    return runs->ignores_labels && match != LABEL_IS_NAME ? LABEL_NONE : match;
}

static bool has_match(const struct runs *runs, const struct request *request)
{
    for (size_t i = 0; i < runs->count; i++) {
        if (runs_match(runs, &runs->items[i], request) != LABEL_NONE)
            return true;
    }
    return false;
}

struct request runs_resolve_name(const struct runs *runs, const struct request *request,
                                 char slurm_name[NAME_BYTES])
{
    struct request of_slurm = *request;

    of_slurm.job = slurm_name;
    return labels_name_slurm_job(request->job, slurm_name) && !has_match(runs, request) &&
                   has_match(runs, &of_slurm)
               ? of_slurm
               : *request;
}

/* How far the run is from the time in question. */
static int64_t distance_ns(const struct run *run, const struct request *request)
{
    const int64_t at_ns = request->at_unix_ns;

    return at_ns ? clock_later(clock_later(run->job.first_ns - at_ns, at_ns - run->until_ns), 0)
                 : 0;
}

static bool is_likelier(const struct run *run, const struct run *other,
                        const struct request *request)
{
    return distance_ns(run, request) != distance_ns(other, request)
               ? distance_ns(run, request) < distance_ns(other, request)
               : run->job.last_ns >= other->job.last_ns;
}

const struct run *runs_choose(const struct runs *runs, const struct request *request,
                              struct error *error)
{
    const struct run *chosen = NULL;
    enum label_match best = LABEL_NONE;

    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        const enum label_match match = runs_match(runs, run, request);

        if (match > best || (chosen && match == best && is_likelier(run, chosen, request))) {
            chosen = run;
            best = match;
        }
    }
    if (!chosen) {
        error_format(error,
                     "nothing is known of a job named %s; only large collectives, stalls and "
                     "stragglers are recorded",
                     request->job);
        return NULL;
    }
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];

        if (runs_match(runs, run, request) != best ||
            strcmp(run->job.key->tenant, chosen->job.key->tenant) == 0 ||
            distance_ns(run, request) > request->duration_ns / 2)
            continue;
        error_format(error, "tenants %s and %s each have a job named %s; give --tenant",
                     run->job.key->tenant, chosen->job.key->tenant, request->job);
        return NULL;
    }
    return chosen;
}
