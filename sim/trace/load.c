#include "sim/trace/load.h"

#include "common/base/array.h"
#include "common/base/claim.h"
#include "common/input/foreign.h"
#include "sim/trace/finish.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Skipped files past so many are counted, not named. */
#define MAX_NAMED_FILES 8

/* Of folders within the one given. torchrun writes RUN/attempt_0/RANK/stdout.log. */
#define MAX_FOLDER_DEPTH 3

/* The first that recognises a file gets it. */
static const struct trace_format *const formats[] = {&inspector_trace, &kineto_trace, &aicb_trace,
                                                     &nccl_log_trace, &chakra_trace};

/* Of a folder that holds several formats, the one that tells the most is read. */
static const struct trace_format *const preferred[] = {
    &kineto_trace, &chakra_trace, &nccl_log_trace, &inspector_trace, &aicb_trace};

struct file {
    char *path;
    const struct trace_format *format; /* or NULL */
    bool is_folder;
    bool is_done;
    size_t first; /* a folder's files, among all */
    size_t end;
    size_t rank; /* that a profile holds, among the trace's, plus 1 */
};

struct folder {
    struct trace *trace;
    struct file *files;
    size_t file_count;
    size_t file_capacity;
    struct map listed; /* the folders, by device and inode, since a link may lead to one again */
    const char *first_read; /* its path */
    size_t read_count;
    size_t skipped_count;
    const char *advice; /* of a format whose files held no collectives */
    const char *reason; /* why traffic that such a file shows was left out */
};

const struct trace_format *trace_format_of(const struct source *source)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises(source))
            return formats[i];
    }
    return NULL;
}

static bool find_format(struct source *source, const struct trace_format **format,
                        struct error *error)
{
    *format = trace_format_of(source);
    if (*format)
        return true;
    if (!source_look_further(source, error))
        return false;
    *format = trace_format_of(source);
    return true;
}

bool trace_read(struct trace *trace, struct source *source, struct error *error)
{
    if (!foreign_check(source, error) || !find_format(source, &trace->format, error))
        return false;
    if (!trace->format)
        return foreign_refuse(source,
                              "not a trace; give a PyTorch profiler or Chakra trace, an NCCL log, "
                              "NCCL Inspector's output or an AICB workload",
                              error);
    trace->path = source->path;
    trace->min_ranks = 1;
    return trace->format->read(trace, source, error) >= TRACE_NO_CALLS &&
           trace_finish(trace, error);
}

static void skip(struct folder *folder, struct file *file, const char *reason)
{
    file->is_done = true;
    if (folder->skipped_count++ < MAX_NAMED_FILES)
        notes_add(folder->trace->notes, "%s: skipped, since %s", file->path, reason);
}

/* Fails, with the cause, for a file that cannot be read or is of a format that is not read. */
static bool find_format_of(struct file *file, struct error *error)
{
    struct source source;
    const bool ok = source_open(&source, file->path, error) && foreign_check(&source, error) &&
                    find_format(&source, &file->format, error);

    source_close(&source);
    return ok;
}

static bool differ_only_in_numbers(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

/* False when memory runs out. */
static bool classify(struct folder *folder, struct file *file)
{
    struct stat status = {0};
    const bool is_there = stat(file->path, &status) == 0;
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    struct error cause;

    file->is_folder =
        S_ISDIR(status.st_mode) && !map_get(&folder->listed, identity, sizeof identity);
    if (file->is_folder)
        return map_put(&folder->listed, identity, sizeof identity, folder);
    if (S_ISDIR(status.st_mode))
        skip(folder, file, "that folder is read under another name");
    else if (!is_there || !S_ISREG(status.st_mode) || status.st_size == 0)
        skip(folder, file, "it holds nothing");
    else if (!claim_allows_reading(file->path, &cause))
        skip(folder, file, "it is an output of this command");
    else if (find_format_of(file, &cause) && !file->format)
        skip(folder, file, "it is not a trace");
    return true;
}

/* A file that cannot be read is skipped, unless it is named like the traces or there are none. */
static bool judge_unreadable(struct folder *folder, struct file *file, struct error *error)
{
    const char *model = folder->first_read;
    struct error cause = {"it has changed"};

    find_format_of(file, &cause);
    if (!model || differ_only_in_numbers(strrchr(file->path, '/'), strrchr(model, '/')))
        return error_set(error, "%s", cause.text);
    error_prepend(&cause, "it cannot be read: ");
    skip(folder, file, cause.text);
    return true;
}

static bool read_file(struct folder *folder, struct file *file, struct error *error)
{
    struct trace *trace = folder->trace;
    const size_t traced_count = trace->traced_count;
    struct source source;
    const enum trace_outcome outcome = source_open(&source, file->path, error)
                                           ? file->format->read(trace, &source, error)
                                           : TRACE_FAILED;

    source_close(&source);
    file->is_done = true;
    if (outcome == TRACE_READ && folder->read_count++ == 0)
        folder->first_read = file->path;
    if (outcome == TRACE_READ && trace->traced_count > traced_count)
        file->rank = trace->traced_count;
    if (outcome == TRACE_FAILED || outcome == TRACE_READ)
        return outcome == TRACE_READ;
    if (trace->traced_count > traced_count) {
        struct trace_rank *rank = &trace->ranks[--trace->traced_count];

        for (size_t i = 0; folder->skipped_count < MAX_NAMED_FILES && i < rank->notes.count; i++)
            notes_add(trace->notes, "%s", rank->notes.lines[i]);
        folder->reason = folder->reason ? folder->reason : rank->advice;
        rank_clear(rank);
    }
    if (outcome == TRACE_NO_CALLS)
        folder->advice = file->format->advice;
    skip(folder, file, outcome == TRACE_NO_CALLS ? "it holds no collectives" : "it is not a trace");
    return true;
}

/* Once a file has been read, only those of its format are. */
static bool read_format(struct folder *folder, const struct trace_format *format,
                        struct error *error)
{
    struct trace *trace = folder->trace;
    const char *path = trace->path;

    if (folder->read_count == 0) {
        trace_clear(trace);
        trace->format = format;
        trace->path = path;
        trace->min_ranks = 1;
    }
    for (size_t i = 0; trace->format == format && i < folder->file_count; i++) {
        if (folder->files[i].format == format && !folder->files[i].is_done &&
            !(format->is_whole_job && folder->read_count > 0) &&
            !read_file(folder, &folder->files[i], error))
            return false;
    }
    return true;
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool add_file(struct folder *folder, const char *path, const char *name)
{
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";

    if (!ARRAY_RESERVE(folder->files, folder->file_capacity, folder->file_count + 1) ||
        asprintf(&folder->files[folder->file_count].path, "%s%s%s", path, slash, name) < 0)
        return false;
    return classify(folder, &folder->files[folder->file_count++]);
}

static bool list_files(struct folder *folder, size_t index, struct error *error)
{
    const char *path = folder->files[index].path;
    struct dirent **entries;
    const int count = scandir(path, &entries, is_shown, versionsort);
    bool ok = true;

    if (count < 0 && index == 0)
        return error_set(error, "%s: cannot list: %s", path, strerror(errno));
    if (count < 0) {
        skip(folder, &folder->files[index], "it cannot be read");
        return true;
    }
    folder->files[index].is_done = true;
    folder->files[index].first = folder->file_count;
    for (int i = 0; i < count; i++) {
        ok = ok && add_file(folder, path, entries[i]->d_name);
        free(entries[i]);
    }
    folder->files[index].end = folder->file_count;
    free(entries);
    return ok || error_no_memory(error);
}

/* Level by level, so the shallowest traces decide the format. */
static bool search(struct folder *folder, struct error *error)
{
    bool ok = add_file(folder, folder->trace->path, "") || error_no_memory(error);

    for (size_t depth = 0, next = 0; ok && depth <= MAX_FOLDER_DEPTH; depth++) {
        for (const size_t end = folder->file_count; ok && next < end; next++)
            ok = !folder->files[next].is_folder || list_files(folder, next, error);
        for (size_t i = 0; ok && i < COUNT_OF(preferred); i++)
            ok = read_format(folder, preferred[i], error);
    }
    return ok;
}

/* Leaves gaps among the trace's ranks. */
static void drop_ranks(struct folder *folder, struct file *file)
{
    if (file->rank > 0) {
        rank_clear(&folder->trace->ranks[file->rank - 1]);
        folder->read_count--;
        file->rank = 0;
    }
    for (size_t i = file->first; i < file->end; i++)
        drop_ranks(folder, &folder->files[i]);
}

/* Why a subfolder's ranks cannot be more of those held, or NULL. Both maps are by number. */
static const char *find_clash(const struct map *held, const struct map *more, bool is_below_ranks)
{
    struct map_entry *cursor = held->entries;
    const struct trace_rank *model = map_next(&cursor);
    const struct trace_rank *rank;

    MAP_FOR_EACH(rank, more) {
        if (is_below_ranks && rank->job_ranks == 0 && !rank->is_numbered_by_name)
            return "its traces do not say which ranks they are";
        if (model && model->job_ranks != rank->job_ranks)
            return "it holds another job, with another number of ranks";
        if (map_get(held, &rank->number, sizeof rank->number))
            return "it holds another run, with ranks that have been read already";
    }
    return NULL;
}

static bool hold(struct map *held, struct trace_rank *rank)
{
    return map_get(held, &rank->number, sizeof rank->number) ||
           map_put(held, &rank->number, sizeof rank->number, rank);
}

/* Holds a folder's own ranks, and then those of each subfolder that can be of the same run. */
static bool hold_one_run(struct folder *folder, const struct file *within, struct map *held)
{
    struct file *const end = folder->files + within->end;
    bool ok = true;

    for (const struct file *file = folder->files + within->first; ok && file < end; file++)
        ok = file->rank == 0 || hold(held, &folder->trace->ranks[file->rank - 1]);

    const bool has_own = map_count(held) > 0;

    for (struct file *file = folder->files + within->first; ok && file < end; file++) {
        struct map more = {0};
        struct trace_rank *rank;

        ok = hold_one_run(folder, file, &more);

        const char *clash = find_clash(held, &more, has_own);

        MAP_FOR_EACH(rank, &more) {
            ok = ok && (clash || hold(held, rank));
        }
        map_clear(&more);
        if (clash) {
            notes_add(folder->trace->notes, "%s: skipped, since %s", file->path, clash);
            drop_ranks(folder, file);
        }
    }
    return ok;
}

/* A log's ranks are not known until all have been read, so log_runs.c does this for them. */
static bool keep_one_run(struct folder *folder)
{
    struct trace *trace = folder->trace;
    struct map held = {0};
    const bool ok = hold_one_run(folder, folder->files, &held);
    size_t kept = 0;

    map_clear(&held);
    for (size_t i = 0; i < trace->traced_count; i++) {
        if (trace->ranks[i].path)
            trace->ranks[kept++] = trace->ranks[i];
    }
    trace->traced_count = kept;
    return ok;
}

static bool read_files(struct folder *folder, struct error *error)
{
    struct trace *trace = folder->trace;

    if (!search(folder, error))
        return false;
    if (!keep_one_run(folder))
        return error_no_memory(error);
    for (size_t i = 0; i < folder->file_count; i++) {
        struct file *file = &folder->files[i];

        if (!file->is_done && (file->format || file->is_folder))
            skip(folder, file,
                 file->is_folder ? "it is a folder too far down"
                                 : "another file describes the job");
        else if (!file->is_done && !judge_unreadable(folder, file, error))
            return false;
    }
    if (folder->skipped_count > MAX_NAMED_FILES)
        notes_add(trace->notes, "%s: skipped %zu more files", trace->path,
                  folder->skipped_count - MAX_NAMED_FILES);
    if (folder->read_count == 0 && folder->reason)
        return error_set(error, "%s: holds no collectives that can be simulated: %s", trace->path,
                         folder->reason);
    if (folder->read_count == 0)
        return error_set(error, "%s: holds no traces with collectives%s", trace->path,
                         folder->advice ? folder->advice : "");
    if (!trace_finish(trace, error))
        return false;
    if (folder->read_count > 1)
        notes_add(trace->notes, "%s: read %zu ranks from %zu files", trace->path,
                  trace->traced_count, folder->read_count);
    return true;
}

static bool load_folder(struct trace *trace, const char *path, struct error *error)
{
    struct folder folder = {.trace = trace};

    trace->path = path;

    const bool ok = read_files(&folder, error);

    for (size_t i = 0; i < folder.file_count; i++)
        free(folder.files[i].path);
    free(folder.files);
    map_clear(&folder.listed);
    return ok;
}

bool trace_load(struct trace *trace, const char *path, struct error *error)
{
    struct source source;

    if (path_is_folder(path))
        return load_folder(trace, path, error);

    const bool ok = source_open(&source, path, error) && trace_read(trace, &source, error);

    source_close(&source);
    return ok;
}
