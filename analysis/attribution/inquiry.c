#include "analysis/attribution/inquiry.h"

#include "analysis/attribution/playback.h"
#include "analysis/recording/labels.h"
#include "analysis/recording/reader.h"
#include "common/base/compare.h"

#include <sys/stat.h>

/* What the attributor remembers of links, and the rest of a minute that the window begins in. */
#define LEAD_IN_NS (90 * SECOND_NS)

static bool can_be_read_twice(const struct archive_files *files)
{
    struct stat status;

    for (size_t i = 0; i < files->count; i++) {
        if (stat(files->paths[i], &status) != 0 || !S_ISREG(status.st_mode))
            return false;
    }
    return true;
}

static int compare_steps(const void *a, const void *b)
{
    return compare_signed(((const struct record_clock *)a)->time_ns,
                          ((const struct record_clock *)b)->time_ns);
}

static bool add_steps(struct wall_clock *clock, const struct archive_epoch *epoch)
{
    struct record_clock *steps = array_create(map_count(&epoch->steps), sizeof *steps);
    const struct record_clock *step;
    size_t count = 0;

    if (!steps)
        return false;
    MAP_FOR_EACH(step, &epoch->steps)
        steps[count++] = *step;
    qsort(steps, count, sizeof *steps, compare_steps);
    if (count == 0 || steps[0].time_ns > 0)
        wall_clock_step(clock, epoch->base_ns, epoch->unix_ns - epoch->base_ns);
    for (step = steps; step < steps + count; step++)
        wall_clock_step(clock, epoch->base_ns + step->time_ns,
                        step->unix_ns - epoch->base_ns - step->time_ns);
    free(steps);
    return true;
}

/* The files are read once to find the time in question, so that only its events need be kept. */
bool inquiry_open(struct inquiry *inquiry, struct error *error)
{
    const struct archive *archive = &inquiry->archive;

    inquiry->has_events = !can_be_read_twice(&inquiry->files);
    if (!archive_read(&inquiry->archive, &inquiry->files,
                      inquiry->has_events ? ARCHIVE_ALL : ARCHIVE_NONE, &inquiry->notes, error))
        return false;
    for (size_t i = 0; i < archive->epoch_count; i++) {
        const struct archive_epoch *epoch = archive->epochs[i];
        const int64_t first_ns = epoch->base_ns + epoch->first_ns;

        if (epoch->first_ns > 0 && (inquiry->first_ns == 0 || first_ns < inquiry->first_ns))
            inquiry->first_ns = first_ns / SECOND_NS * SECOND_NS;
        inquiry->last_ns = clock_later(inquiry->last_ns, epoch->base_ns + epoch->last_ns);
        if (!add_steps(&inquiry->clock, epoch))
            return error_no_memory(error);
    }
    return true;
}

void inquiry_close(struct inquiry *inquiry)
{
    archive_clear(&inquiry->archive);
    notes_clear(&inquiry->notes);
}

static enum label_match match_of(const struct archive_job *job, const struct request *request)
{
    return *request->tenant && strcmp(request->tenant, job->key->tenant) != 0
               ? LABEL_NONE
               : labels_match(job, request->job);
}

int64_t inquiry_skew_showing(const struct inquiry *inquiry, const struct request *request)
{
    const struct archive *archive = &inquiry->archive;
    const int64_t unix_ns = request->at_unix_ns;

    for (size_t i = archive->job_count; i-- > 0;) {
        const struct archive_job *job = &archive->jobs[i];

        if (match_of(job, request) == LABEL_NONE)
            continue;

        const int64_t skew_ns =
            wall_clock_skew_showing(&inquiry->clock, unix_ns, job->first_ns, job->last_ns);

        if (unix_ns - skew_ns >= job->first_ns && unix_ns - skew_ns <= job->last_ns &&
            wall_clock_skew_at(&inquiry->clock, unix_ns - skew_ns) == skew_ns)
            return skew_ns;
    }
    return wall_clock_skew_showing(&inquiry->clock, unix_ns, archive->epochs[0]->base_ns,
                                   inquiry->last_ns);
}

/* How far the run is from the time in question. */
static int64_t distance_ns(const struct archive_job *job, const struct request *request)
{
    const int64_t at_ns = request->at_unix_ns;

    return at_ns ? clock_later(clock_later(job->first_ns - at_ns, at_ns - job->last_ns), 0) : 0;
}

static bool is_likelier(const struct archive_job *job, const struct archive_job *other,
                        const struct request *request)
{
    return distance_ns(job, request) != distance_ns(other, request)
               ? distance_ns(job, request) < distance_ns(other, request)
               : job->last_ns >= other->last_ns;
}

static bool choose_job(const struct archive *archive, const struct request *request,
                       const struct archive_job **chosen, struct error *error)
{
    enum label_match best = LABEL_NONE;

    *chosen = NULL;
    for (size_t i = 0; i < archive->job_count; i++) {
        const struct archive_job *job = &archive->jobs[i];
        const enum label_match match = match_of(job, request);

        if (match > best || (*chosen && match == best && is_likelier(job, *chosen, request))) {
            *chosen = job;
            best = match;
        }
    }
    if (!*chosen)
        return error_set(error,
                         "nothing is known of a job named %s; only large collectives are recorded",
                         request->job);
    for (size_t i = 0; i < archive->job_count; i++) {
        const struct archive_job *job = &archive->jobs[i];

        if (match_of(job, request) == best &&
            strcmp(job->key->tenant, (*chosen)->key->tenant) != 0 &&
            distance_ns(job, request) <= request->duration_ns / 2)
            return error_set(error, "tenants %s and %s each have a job named %s; give --tenant",
                             job->key->tenant, (*chosen)->key->tenant, request->job);
    }
    return true;
}

static void note_namesakes(struct inquiry *inquiry, const struct archive_job *chosen)
{
    size_t count = 0;

    for (size_t i = 0; i < inquiry->archive.job_count; i++)
        count += inquiry->archive.jobs[i].key == chosen->key;
    if (count > 1)
        notes_add(&inquiry->notes,
                  "%zu jobs were named %s, and this is %s%s; ask for another by its number", count,
                  chosen->key->name, chosen->label, chosen->ordinal == 1 ? "#1" : "");
}

/* The name of a stretch asks for the end of that, unless the request has a time of its own. */
static struct request make_exact(const struct inquiry *inquiry, const struct archive_job *job,
                                 const struct request *request)
{
    struct request exact = {.job = job->key->name,
                            .tenant = job->key->tenant,
                            .duration_ns = request->duration_ns,
                            .at_unix_ns = request->at_unix_ns};
    struct label_stretch stretch;

    if (exact.at_unix_ns || match_of(job, request) != LABEL_OF_STRETCH ||
        !labels_parse_stretch(request->job, &stretch))
        return exact;
    exact.duration_ns =
        clock_earlier(exact.duration_ns, (stretch.to_s - stretch.from_s) * SECOND_NS);
    exact.at_unix_ns = inquiry->first_ns + stretch.to_s * SECOND_NS - exact.duration_ns / 2;
    return exact;
}

/* It ends once the window has been judged, while the store still has it by the second. */
static struct archive_span span_for(const struct archive_job *job, const struct request *request)
{
    const int64_t end_ns =
        request->at_unix_ns ? request->at_unix_ns + request->duration_ns / 2 : job->last_ns;

    return (struct archive_span){end_ns - request->duration_ns - LEAD_IN_NS,
                                 end_ns + ATTRIBUTOR_DELAY_NS + SECOND_NS};
}

static bool fill_store(struct inquiry *inquiry, const struct playback *playback,
                       struct attribution_store *store, struct error *error)
{
    struct notes repeated = {0};
    const bool is_read = inquiry->has_events || archive_read(&inquiry->archive, &inquiry->files,
                                                             playback->span, &repeated, error);

    notes_clear(&repeated);
    return is_read && playback_run(playback, store, error);
}

bool inquiry_explain(struct inquiry *inquiry, const struct request *request, msgpack_zone *zone,
                     struct explanation *explanation, struct error *error)
{
    const struct archive_job *job;

    if (!choose_job(&inquiry->archive, request, &job, error))
        return false;
    note_namesakes(inquiry, job);
    inquiry->run_end_ns = job->last_ns;

    const struct request exact = make_exact(inquiry, job, request);
    const struct playback playback = {&inquiry->archive, span_for(job, &exact), job->key,
                                      job->ordinal};
    struct attribution_store *store = store_create(exact.job);
    const bool is_explained =
        (store || error_no_memory(error)) && fill_store(inquiry, &playback, store, error) &&
        (store_explain(store, &exact, zone, explanation, error) ||
         error_set(error, "no collective of %s ended at that time on links of known speed",
                   exact.job));

    store_destroy(store);
    return is_explained;
}
