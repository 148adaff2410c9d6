/* The table of trace formats, and folders with a file for each rank. */
#include "common/base/array.h"
#include "common/input/foreign.h"
#include "sim/trace/trace.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct folder {
    const char *path;
    struct trace *trace; /* of the lowest rank so far */
    struct notes notes;  /* of that rank's file */
    size_t file_count;
    bool ranks_differ;
};

const struct trace_format *trace_format_of(const struct source *source)
{
    static const struct trace_format *const formats[] = {&kineto_trace, &aicb_trace,
                                                         &nccl_log_trace, &chakra_trace};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises(source))
            return formats[i];
    }
    return NULL;
}

bool trace_read(struct trace *trace, struct source *source, struct error *error)
{
    if (!foreign_check(source, error) ||
        (!trace_format_of(source) && !source_look_further(source, error)))
        return false;

    const struct trace_format *format = trace_format_of(source);

    if (!format)
        return foreign_refuse(source,
                              "not a trace; give a PyTorch profiler or Chakra trace, an NCCL log "
                              "or an AICB workload",
                              error);
    trace->format = format->name;
    trace->path = source->path;
    trace->least_ranks = 1;
    return format->read(trace, source, error);
}

/* Keeps the lower rank of the two in the folder, and leaves the other in `trace` and `notes`. */
static bool merge(struct folder *folder, struct trace *trace, struct notes *notes, const char *path,
                  struct error *error)
{
    struct trace *kept = folder->trace;
    const bool is_first = folder->file_count++ == 0;

    if (!is_first && kept->format != trace->format)
        return error_set(error, "%s: a %s among files of another format; a folder holds one job",
                         path, trace->format);
    if (!is_first && kept->measured_ns > 0 && kept->rank_count != trace->rank_count)
        return error_set(error, "%s: a job of %u ranks beside one of %u; a folder holds one job",
                         path, trace->rank_count, kept->rank_count);
    if (!is_first && memcmp(kept->counts, trace->counts, sizeof kept->counts) != 0)
        folder->ranks_differ = true;
    if (is_first || trace->rank < kept->rank) {
        const struct trace other = *kept;
        const struct notes other_notes = folder->notes;

        *kept = *trace;
        kept->notes = other.notes;
        folder->notes = *notes;
        *trace = other;
        *notes = other_notes;
    }
    return trace_learn_shortest(kept, trace) || error_no_memory(error);
}

static bool add_file(struct folder *folder, const char *path, struct error *error)
{
    struct notes notes = {0};
    struct trace trace = {.notes = &notes};
    struct source source;
    struct stat status;

    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size == 0))
        return true;
    if (!source_open(&source, path, error))
        return false;

    const bool is_trace = trace_format_of(&source) != NULL;
    const bool ok = !is_trace || (trace_read(&trace, &source, error) &&
                                  merge(folder, &trace, &notes, path, error));

    if (!is_trace)
        notes_add(folder->trace->notes, "%s: not a trace, and ignored", path);
    source_close(&source);
    trace_clear(&trace);
    notes_clear(&notes);
    return ok;
}

static bool add_files(struct folder *folder, struct error *error)
{
    struct dirent **entries;
    const int count = scandir(folder->path, &entries, NULL, versionsort);
    const char *slash = folder->path[strlen(folder->path) - 1] == '/' ? "" : "/";
    bool ok = true;

    if (count < 0)
        return error_set(error, "%s: cannot list: %s", folder->path, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path;

        if (asprintf(&path, "%s%s%s", folder->path, slash, entries[i]->d_name) < 0) {
            ok = error_no_memory(error);
        } else {
            ok = ok && (entries[i]->d_name[0] == '.' || add_file(folder, path, error));
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return ok && (folder->file_count > 0 || error_set(error, "%s: holds no traces", folder->path));
}

static bool load_folder(struct trace *trace, const char *path, struct error *error)
{
    struct folder folder = {.path = path, .trace = trace};
    const bool ok = add_files(&folder, error);

    trace->path = path;
    for (size_t i = 0; i < folder.notes.count; i++)
        notes_add(trace->notes, "%s", folder.notes.lines[i]);
    notes_clear(&folder.notes);
    if (folder.file_count < 2)
        return ok;
    if (trace->rank_count == 0 && folder.file_count % trace->least_ranks == 0)
        trace->rank_count = (uint32_t)folder.file_count;
    notes_add(trace->notes, "%s: read %zu files; rank %u stands for all%s", path, folder.file_count,
              trace->rank, folder.ranks_differ ? ", though others run other collectives" : "");
    return ok;
}

bool trace_load(struct trace *trace, const char *path, struct error *error)
{
    struct source source;

    if (path_is_folder(path))
        return load_folder(trace, path, error);
    if (!source_open(&source, path, error))
        return false;

    const bool ok = trace_read(trace, &source, error);

    source_close(&source);
    return ok;
}
