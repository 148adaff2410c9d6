/* The format of recordings, of which several may be given at once. */
#include "analysis/recording/frames.h"
#include "analysis/recording/reader.h"
#include "common/base/clock.h"
#include "sim/import/formats.h"
#include "sim/replay/replay.h"

static void count_collectives(const struct history_job *job, struct summary *summary)
{
    for (size_t i = 0; i < job->count; i++) {
        const struct history_pattern *pattern = job->collectives[i].pattern;
        /* A rank brings only its own part of the buffer to an all-gather. */
        const uint32_t parts = pattern->kind == COLLECTIVE_ALLGATHER ? pattern->size : 1;

        summary->counts[pattern->kind]++;
        summary->bytes[pattern->kind] += job->collectives[i].bytes / parts;
    }
}

static bool read_history(struct history *history, const struct archive_files *files,
                         size_t max_jobs, struct notes *notes, struct error *error)
{
    struct archive archive = {.max_jobs = max_jobs};
    const bool is_read = archive_read(&archive, files, ARCHIVE_ALL, notes, error) &&
                         (history_build(history, &archive, error) || archive_wrap(files, error));

    archive_clear(&archive);
    return is_read;
}

static void count_transfers(const struct history *history, struct summary *summary)
{
    double count = 0;
    double bytes = 0;

    for (size_t i = 0; i < history->transfer_count; i++) {
        count += history->transfers[i].bytes > 0;
        bytes += (double)history->transfers[i].bytes;
    }
    if (count == 0)
        return;
    summary_add(summary, "transfers", count);
    summary_add(summary, "transfer_bytes", bytes);
}

static bool summarise(struct summary *summary, const struct input *input, struct error *error)
{
    const struct archive_files files = {input->paths, input->path_count, input->source};
    struct history history = {0};
    const bool is_read = read_history(&history, &files, 0, &summary->notes, error);

    summary->format = "recording";
    summary->has_collectives = true;
    summary_add(summary, "jobs", (double)history.job_count);
    summary_add(summary, "hosts", (double)history.fabric.host_count);
    summary_add(summary, "duration_s", clock_seconds(history.last_ns - history.first_ns));
    count_transfers(&history, summary);
    for (size_t i = 0; i < history.job_count; i++)
        count_collectives(&history.jobs[i], summary);
    history_clear(&history);
    return is_read;
}

static bool load(struct scenario *scenario, const struct input *input, struct error *error)
{
    const struct archive_files files = {input->paths, input->path_count, input->source};
    struct history history = {0};
    const bool is_loaded =
        read_history(&history, &files, SCENARIO_MAX_JOBS, &scenario->notes, error) &&
        (replay_build(scenario, &history, error) || archive_wrap(&files, error));

    history_clear(&history);
    return is_loaded;
}

const struct format recording_format = {INPUT_RECORDING, frames_recognise, summarise, .load = load};
