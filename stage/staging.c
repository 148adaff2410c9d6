#include "stage/staging.h"

#include "common/base/clock.h"
#include "stage/existing.h"
#include "stage/list.h"
#include "stage/waiter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct staging {
    const struct staging_options *options;
    struct staging_tally *tally;
    struct origin origin;
    struct source list; /* open at its start where `list.path` is set */
    struct guard guard;
    struct destination destination;
    struct copier copier;
    struct examiner examiner;
    struct waiter waiter;
};

static void plan_path(void *context, const char *path)
{
    struct staging *staging = context;
    struct stat original;

    if (fstatat(staging->origin.fd, path, &original, 0) == 0 && S_ISREG(original.st_mode))
        existing_plan(&staging->examiner, path, &original);
}

static void note_fault(void *context, const char *path, const char *reason)
{
    struct staging *staging = context;

    staging->tally->faults++;
    staging->options->on_fault(staging->options->context, path, reason);
}

static void note_result(void *context, const struct partial *partial)
{
    struct staging *staging = context;

    if (partial->is_named)
        staging->tally->copied_files++;
    else
        note_fault(staging, partial->path, partial->commit_fault.text);
}

/* One attempt at a path. Another is needed if the file was already being copied. */
struct attempt {
    const char *path;
    bool has_waited;
    bool is_to_repeat;
};

/* Twice in a list, or in another run: that copy may do, once it is finished. */
static bool claim_and_copy(struct staging *staging, struct attempt *attempt,
                           const struct original *original, struct partial *partial,
                           struct error *error)
{
    enum partial_claim claim;

    while ((claim = partial_claim(partial, attempt->has_waited, error)) == PARTIAL_BUSY &&
           partial->slot < staging->waiter.min_slot)
        partial->slot++;
    if (claim == PARTIAL_CLAIMED) {
        /* A first copy of small files cannot spare the lookups, and the next run makes them. */
        if (partial->is_taken_over || original->status.st_size > (off_t)BLOCK_BYTES)
            partial_sweep(partial->folder, partial->path, &original->status);
        return copier_copy(&staging->copier, original, partial, error);
    }
    if (claim == PARTIAL_BUSY) {
        /* Holding nothing, two runs cannot wait for each other. */
        committer_drain(staging->copier.committer);
        waiter_wait(&staging->waiter, partial);
        attempt->has_waited = attempt->is_to_repeat = true;
    }
    partial_destroy(partial);
    return claim == PARTIAL_BUSY;
}

static bool copy_file(struct staging *staging, struct attempt *attempt, struct folder *folder,
                      const struct existing *existing, struct error *error)
{
    struct original original;

    if (!copier_open(&staging->copier, &staging->origin, attempt->path, &original, error))
        return false;

    const struct permissions permissions =
        destination_permissions(&staging->destination, folder, attempt->path, &original.status);
    struct partial *partial =
        partial_create(folder, attempt->path, &original.status, &permissions, existing->inode);
    const bool is_under_way = partial ? claim_and_copy(staging, attempt, &original, partial, error)
                                      : error_no_memory(error);

    close(original.fd);
    return is_under_way;
}

static bool stage_file(struct staging *staging, struct attempt *attempt,
                       const struct stat *original, struct error *error)
{
    const char *path = attempt->path;
    const char *slash = strrchr(path, '/');
    struct folder *folder =
        destination_folder(&staging->destination, path, slash ? (size_t)(slash - path) : 0, error);
    struct existing existing;

    if (!folder || !existing_examine(&staging->examiner, folder, path, original, &existing, error))
        return false;
    if (!existing.is_current)
        return copy_file(staging, attempt, folder, &existing, error);
    partial_sweep(folder, path, original);
    staging->tally->current_files++;
    return true;
}

static bool stage_entry(struct staging *staging, struct attempt *attempt, struct error *error)
{
    const char *path = attempt->path;
    struct stat original;

    if (fstatat(staging->origin.fd, path, &original, 0) != 0)
        return error_set(error, "cannot open: %s", strerror(errno));
    if (S_ISREG(original.st_mode))
        return stage_file(staging, attempt, &original, error);
    if (!S_ISDIR(original.st_mode))
        return error_set(error, "it is neither a file nor a folder");
    staging->tally->listed_folders += staging->options->list != NULL;
    return destination_folder(&staging->destination, path, strlen(path), error) != NULL;
}

static void stage_path(void *context, const char *path)
{
    struct staging *staging = context;
    struct attempt attempt = {.path = path};
    struct error error;

    do {
        attempt.is_to_repeat = false;
        if (!stage_entry(staging, &attempt, &error))
            note_fault(staging, path, error.text);
    } while (attempt.is_to_repeat);
    committer_flush_if_due(staging->copier.committer);
    staging->options->on_progress(staging->options->context, staging->tally);
}

static bool open_list(struct staging *staging, struct error *error)
{
    const char *path = staging->options->list;

    return !path || staging->list.path || source_open(&staging->list, path, error);
}

static bool visit_all(struct staging *staging, const struct visitor *visitor, struct error *error)
{
    if (!staging->options->list) {
        origin_walk(&staging->origin, &staging->destination.status, visitor);
        return true;
    }
    if (!open_list(staging, error))
        return false;

    const bool is_read = list_read(&staging->list, &staging->origin, visitor, error);

    source_close(&staging->list);
    return is_read;
}

static bool copy_all(struct staging *staging, struct error *error)
{
    const struct staging_options *options = staging->options;
    const struct committer_options committing = {
        &staging->destination, options->direction == TACTUS_WRITE, note_result, staging};
    struct copier *copier = &staging->copier;
    struct error later;

    copier->committer = committer_create(&committing, error);
    if (!copier->committer)
        return false;
    pacer_begin(&copier->pacer);

    const bool is_visited =
        visit_all(staging, &(struct visitor){staging, stage_path, note_fault}, error);
    const bool is_committed = committer_finish(copier->committer, is_visited ? error : &later);

    pacer_finish(&copier->pacer);
    return is_visited && is_committed;
}

static bool run_opened(struct staging *staging, struct error *error)
{
    const struct staging_options *options = staging->options;

    if (options->list && staging->origin.sole_name)
        return error_set(error, "%s: with a list, the source must be a folder", options->source);
    if (!open_list(staging, error) ||
        !destination_open(&staging->destination, options->destination, &staging->guard, error))
        return false;

    const bool is_done =
        (options->deadline_ns == NEVER_NS ||
         visit_all(staging, &(struct visitor){staging, plan_path, visitor_ignore_fault}, error)) &&
        copy_all(staging, error);

    destination_close(&staging->destination);
    return is_done;
}

bool staging_run(const struct staging_options *options, struct staging_tally *tally,
                 struct error *error)
{
    struct staging staging = {
        .options = options,
        .tally = tally,
        .copier = {.pacer = {.options = options, .tally = tally}, .kind = FILESYSTEM_OTHER},
        .examiner = {.copier = &staging.copier, .destination = &staging.destination},
        .waiter = {.options = options},
    };

    *tally = (struct staging_tally){0};
    if (!origin_open(&staging.origin, options->source, error))
        return false;
    guard_init(&staging.guard, &staging.origin, options->list);
    staging.copier.block = malloc(BLOCK_BYTES);
    staging.examiner.block = malloc(BLOCK_BYTES);

    const bool is_done = staging.copier.block && staging.examiner.block
                             ? run_opened(&staging, error)
                             : error_no_memory(error);

    if (staging.list.path)
        source_close(&staging.list);
    free(staging.examiner.block);
    free(staging.copier.block);
    guard_release(&staging.guard);
    origin_close(&staging.origin);
    return is_done;
}
