#include "analysis/attribution/inquiry.h"

#include "analysis/attribution/playback.h"
#include "analysis/recording/reader.h"
#include "common/base/compare.h"

#include <sys/stat.h>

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

static void add_times_of_health(struct inquiry *inquiry)
{
    int64_t first_ns = NEVER_NS;

    for (size_t i = 0; i < inquiry->runs.count; i++) {
        first_ns = clock_earlier(first_ns, inquiry->runs.items[i].job.first_ns);
        inquiry->last_ns = clock_later(inquiry->last_ns, inquiry->runs.items[i].until_ns);
    }
    if (inquiry->first_ns == 0 && inquiry->runs.count > 0)
        inquiry->first_ns = first_ns / SECOND_NS * SECOND_NS;
}

/* The files are read once to find the time in question, so that only its events need be kept. */
bool inquiry_open(struct inquiry *inquiry, struct error *error)
{
    const struct archive *archive = &inquiry->archive;

    inquiry->has_events = !can_be_read_twice(&inquiry->files);

    const struct archive_span span = inquiry->has_events ? ARCHIVE_ALL : ARCHIVE_NONE;

    inquiry->archive.health_span = span;
    inquiry->is_unreadable =
        !archive_read(&inquiry->archive, &inquiry->files, span, &inquiry->notes, error);
    if (inquiry->is_unreadable)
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
    if (!runs_find(&inquiry->runs, archive))
        return error_no_memory(error);
    add_times_of_health(inquiry);
    return true;
}

void inquiry_close(struct inquiry *inquiry)
{
    runs_clear(&inquiry->runs);
    archive_clear(&inquiry->archive);
    notes_clear(&inquiry->notes);
}

int64_t inquiry_skew_showing(const struct inquiry *inquiry, const struct request *request)
{
    const int64_t unix_ns = request->at_unix_ns;
    char slurm_name[NAME_BYTES];
    const struct request named = runs_resolve_name(&inquiry->runs, request, slurm_name);

    for (size_t i = inquiry->runs.count; i-- > 0;) {
        const struct run *run = &inquiry->runs.items[i];

        if (runs_match(&inquiry->runs, run, &named) == LABEL_NONE)
            continue;

        const int64_t skew_ns =
            wall_clock_skew_showing(&inquiry->clock, unix_ns, run->job.first_ns, run->until_ns);

        if (unix_ns - skew_ns >= run->job.first_ns && unix_ns - skew_ns <= run->until_ns &&
            wall_clock_skew_at(&inquiry->clock, unix_ns - skew_ns) == skew_ns)
            return skew_ns;
    }
    return wall_clock_skew_showing(&inquiry->clock, unix_ns, inquiry->archive.epochs[0]->base_ns,
                                   inquiry->last_ns);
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
static struct request make_exact(const struct inquiry *inquiry, const struct run *run,
                                 const struct request *request)
{
    const struct archive_job *job = &run->job;
    struct request exact = {.job = job->key->name,
                            .tenant = job->key->tenant,
                            .duration_ns = request->duration_ns,
                            .at_unix_ns = request->at_unix_ns};
    struct label_stretch stretch;

    if (exact.at_unix_ns || runs_match(&inquiry->runs, run, request) != LABEL_OF_STRETCH ||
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

    return (struct archive_span){end_ns - request->duration_ns - INQUIRY_LEAD_IN_NS,
                                 end_ns + ATTRIBUTOR_DELAY_NS + SECOND_NS};
}

/* Episodes may be far longer than the window. Without a time, they are the run's latest. */
static struct archive_span health_span_for(const struct run *run, const struct request *request)
{
    if (request->at_unix_ns)
        return (struct archive_span){request->at_unix_ns - STORE_MAX_WINDOW_NS,
                                     request->at_unix_ns + STORE_MAX_WINDOW_NS};
    return (struct archive_span){clock_later(run->until_ns - STORE_MAX_WINDOW_NS,
                                             run->job.ordinal > 1 ? run->job.first_ns : 0),
                                 run->until_ns + 1};
}

static struct playback plan_playback(const struct inquiry *inquiry, const struct run *run,
                                     const struct request *request)
{
    return (struct playback){
        .archive = &inquiry->archive,
        .span = span_for(&run->job, request),
        .subject = run->job.key,
        .ordinal = run->job.ordinal,
        .health_span = health_span_for(run, request),
        .episodes_until_ns = request->at_unix_ns ? request->at_unix_ns + request->duration_ns / 2 +
                                                       EPISODE_SILENCE_NS
                                                 : NEVER_NS};
}

static bool fill_store(struct inquiry *inquiry, const struct playback *playback,
                       struct attribution_store *store, struct error *error)
{
    struct notes repeated = {0};

    inquiry->archive.health_span = playback->health_span;
    inquiry->archive.health_job = playback->subject;

    const bool is_read = inquiry->has_events || archive_read(&inquiry->archive, &inquiry->files,
                                                             playback->span, &repeated, error);

    notes_clear(&repeated);
    inquiry->is_unreadable = !is_read || !playback_run(playback, store, error);
    return !inquiry->is_unreadable;
}

bool inquiry_explain(struct inquiry *inquiry, const struct request *request, msgpack_zone *zone,
                     struct explanation *explanation, struct error *error)
{
    char slurm_name[NAME_BYTES];
    const struct request named = runs_resolve_name(&inquiry->runs, request, slurm_name);
    const struct run *run = runs_choose(&inquiry->runs, &named, error);

    if (!run)
        return false;
    note_namesakes(inquiry, &run->job);
    inquiry->run_end_ns = run->job.last_ns;

    const struct request exact = make_exact(inquiry, run, &named);
    const struct playback playback = plan_playback(inquiry, run, &exact);
    struct attribution_store *store = store_create(exact.job);
    const bool is_explained = (store || error_no_memory(error)) &&
                              fill_store(inquiry, &playback, store, error) &&
                              (store_explain(store, &exact, zone, explanation, error) ||
                               error_set(error,
                                         "no collective of %s ended at that time on links of known "
                                         "speed, and no stall or straggler was recorded",
                                         exact.job));

    store_destroy(store);
    return is_explained;
}

int64_t inquiry_skew_at_end(const struct inquiry *inquiry, const struct explanation *explanation)
{
    return wall_clock_skew_at(&inquiry->clock,
                              clock_earlier(explanation->to_unix_ns, inquiry->run_end_ns));
}
