#include "sim/import/import.h"

#include "common/base/array.h"
#include "common/input/foreign.h"
#include "sim/import/counters.h"
#include "sim/import/flags.h"
#include "sim/import/formats.h"

struct row {
    const struct format *format;
    enum input_class input;
};

/* The first that recognises a file gets it, so those with the surest marks come first. */
static const struct row rows[] = {
    {&recording_format, INPUT_RECORDING}, {&scrape_format, INPUT_COUNTERS},
    {&trace_format, INPUT_TRACES},        {&coflow_format, INPUT_COFLOWS},
    {&native_format, INPUT_SCENARIO},     {&topology_format, INPUT_TOPOLOGY},
};

static const struct row *row_of(const struct source *source)
{
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->format->recognises(source))
            return row;
    }
    return NULL;
}

static const struct row *recognise(struct source *source, struct error *error)
{
    if (!foreign_check(source, error))
        return NULL;

    const struct row *row = row_of(source);

    if (!row && source_look_further(source, error) && !(row = row_of(source)))
        foreign_refuse(
            source,
            "not a format that Tactus reads: a scenario, a recording, a topology, a "
            "PyTorch profiler or Chakra trace, an NCCL log, or an AICB or coflow workload",
            error);
    return row;
}

static bool summarise_file(struct summary *summary, const char *path,
                           const struct import_options *options, struct error *error)
{
    struct source source;

    if (!source_open(&source, path, error))
        return false;

    const struct row *row = recognise(&source, error);
    const bool ok =
        row &&
        flags_check_class(options, row->input == INPUT_TRACES ? INPUT_INSPECTED_TRACE : row->input,
                          path, error) &&
        row->format->summarise(summary, &source, options, error) &&
        (row->input == INPUT_COFLOWS || flags_check_taken(&options->topology, path, error));

    source_close(&source);
    return ok;
}

bool import_summarise(struct summary *summary, const char *path,
                      const struct import_options *options, struct error *error)
{
    struct import_options watched = *options;

    watched.topology.taken = &(struct topology_taken){0};
    if (counters_are_in_folder(path))
        return flags_check_class(options, INPUT_COUNTERS, path, error) &&
               counters_summarise_folder(summary, path, error);
    if (path_is_folder(path))
        return flags_check_class(options, INPUT_INSPECTED_TRACE, path, error) &&
               traces_summarise(summary, path, NULL, error);
    return summarise_file(summary, path, &watched, error);
}

static bool load_file(struct scenario *scenario, const char *path,
                      const struct import_options *options, struct error *error)
{
    struct source source;

    if (!source_open(&source, path, error))
        return false;

    const struct row *row = recognise(&source, error);
    const bool ok =
        row && flags_check_class(options, row->input, path, error) &&
        row->format->load(scenario, &source, options, error) &&
        (row->input != INPUT_SCENARIO || flags_check_taken(&options->topology, path, error));

    source_close(&source);
    return ok;
}

static bool load_several(struct scenario *scenario, char *const *paths, size_t path_count,
                         const struct import_options *options, struct error *error)
{
    const bool are_recordings = import_has_recording(paths, path_count);

    return flags_check_class(options, are_recordings ? INPUT_RECORDING : INPUT_TRACES, paths[0],
                             error) &&
           (are_recordings ? recordings_load : traces_load)(scenario, (const char *const *)paths,
                                                            path_count, NULL, options, error);
}

bool import_load(struct scenario *scenario, char *const *paths, size_t path_count,
                 const struct import_options *options, struct error *error)
{
    struct import_options watched = *options;

    watched.topology.taken = &(struct topology_taken){0};
    return (path_count > 1 || path_is_folder(paths[0])
                ? load_several(scenario, paths, path_count, &watched, error)
                : load_file(scenario, paths[0], &watched, error)) &&
           (!options->fabric_path ||
            flags_check_taken(&watched.topology, options->fabric_path, error));
}
