#include "analysis/recording/reader.h"

#include "analysis/recording/epoch_order.h"
#include "analysis/recording/frames.h"
#include "analysis/recording/intake.h"
#include "analysis/recording/job_runs.h"
#include "analysis/recording/labels.h"
#include "common/base/compare.h"
#include "common/base/output.h"
#include "common/input/foreign.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool take_all(struct intake *intake, struct frames *frames, struct error *error)
{
    struct record record;

    for (bool is_found; frames_next(frames, &record, &is_found, error);) {
        if (!is_found)
            return true;
        if (!intake_take(intake, &record, error))
            return error_wrap(error, "%s: the record at byte %" PRIu64 ": ", frames->source->path,
                              frames->offset);
        if (!budget_step(intake->archive->budget, intake->archive->held_bytes, error))
            return false;
    }
    return false;
}

static void note_losses(const struct intake *intake, const struct frames *frames,
                        struct notes *notes)
{
    const char *path = frames->source->path;

    if (frames->damaged_bytes > 0)
        notes_add(notes,
                  "%s: passed over %" PRIu64
                  " bytes that are cut off or damaged, from byte %" PRIu64,
                  path, frames->damaged_bytes, frames->first_damage_offset);
    if (intake->orphans > 0)
        notes_add(notes, "%s: passed over %" PRIu64 " collectives whose description was lost", path,
                  intake->orphans);
    if (frames->unknown_records > 0)
        notes_add(notes,
                  "%s: passed over %" PRIu64 " records of kinds that this Tactus does not know",
                  path, frames->unknown_records);
}

static bool read_source(struct intake *intake, struct source *source, struct notes *notes,
                        struct error *error)
{
    if (!frames_recognise(source))
        return foreign_check(source, error) &&
               error_set(error, "%s is not a recording; `tactus scheduler --record` makes one",
                         source->path);

    struct frames frames = {.source = source, .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};

    output_inherit_privacy(source->path);
    intake->epoch = NULL;
    intake->orphans = 0;

    const bool is_read = frames.zone ? take_all(intake, &frames, error) : error_no_memory(error);

    note_losses(intake, &frames, notes);
    msgpack_zone_free(frames.zone);
    return is_read;
}

static bool read_file(struct intake *intake, const char *path, struct notes *notes,
                      struct error *error)
{
    struct source source;
    const bool is_read =
        source_open(&source, path, error) && read_source(intake, &source, notes, error);

    source_close(&source);
    return is_read;
}

/* As logrotate leaves the newest while no scheduler runs. */
static bool is_empty(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

static bool read_files(struct intake *intake, const struct archive_files *files,
                       struct notes *notes, struct error *error)
{
    if (files->source)
        return read_source(intake, files->source, notes, error);
    for (size_t i = 0; i < files->count; i++) {
        if (files->count > 1 && is_empty(files->paths[i]))
            notes_add(notes, "%s: passed over, since it is empty", files->paths[i]);
        else if (!read_file(intake, files->paths[i], notes, error))
            return false;
    }
    return true;
}

static uint64_t subject_of(const struct archive_event *event)
{
    if (event->type == RECORD_COLLECTIVE)
        return event->as.collective.pattern->record.pattern;
    return event->type == RECORD_TRANSFER ? event->as.transfer.transfer->number : event->place;
}

/* Nothing does two things over the very same nanoseconds, so equal events are copies. */
static int compare_events(const void *a, const void *b)
{
    const struct archive_event *left = a;
    const struct archive_event *right = b;

    if (left->to_ns != right->to_ns)
        return compare_signed(left->to_ns, right->to_ns);
    if (left->type != right->type)
        return compare_signed(left->type, right->type);
    if (subject_of(left) != subject_of(right))
        return compare_unsigned(subject_of(left), subject_of(right));
    return compare_signed(left->from_ns, right->from_ns);
}

static void order_events(struct archive_epoch *epoch)
{
    size_t kept = 1;

    if (epoch->event_count == 0)
        return;
    qsort(epoch->events, epoch->event_count, sizeof *epoch->events, compare_events);
    for (size_t i = 1; i < epoch->event_count; i++) {
        if (compare_events(&epoch->events[i], &epoch->events[kept - 1]) != 0)
            epoch->events[kept++] = epoch->events[i];
    }
    epoch->event_count = kept;
}

static int compare_healths(const void *a, const void *b)
{
    const struct archive_health *left = a;
    const struct archive_health *right = b;

    return left->time_ns != right->time_ns ? compare_signed(left->time_ns, right->time_ns)
                                           : compare_unsigned(left->place, right->place);
}

static void order_healths(struct archive_epoch *epoch)
{
    struct archive_health_log *log;

    MAP_FOR_EACH(log, &epoch->health_logs) {
        if (log->record_count > 0)
            qsort(log->records, log->record_count, sizeof *log->records, compare_healths);
    }
}

static bool order_epochs(struct archive *archive, struct notes *notes)
{
    struct archive_epoch *epoch;

    free(archive->epochs);
    archive->epoch_count = 0;
    archive->epochs = array_create(map_count(&archive->epoch_by_start), sizeof *archive->epochs);
    if (!archive->epochs)
        return false;
    MAP_FOR_EACH(epoch, &archive->epoch_by_start) {
        archive->epochs[archive->epoch_count++] = epoch;
        order_events(epoch);
        order_healths(epoch);
    }
    return epoch_order_run(archive->epochs, archive->epoch_count, notes);
}

bool archive_read(struct archive *archive, const struct archive_files *files,
                  struct archive_span span, struct notes *notes, struct error *error)
{
    struct intake intake = {.archive = archive, .span = span};

    return read_files(&intake, files, notes, error) &&
           ((order_epochs(archive, notes) && job_runs_find(archive)) || error_no_memory(error)) &&
           (intake_check_jobs(archive, archive->job_count, error) || archive_wrap(files, error)) &&
           (labels_assign(archive) || error_no_memory(error));
}
