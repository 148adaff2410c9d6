#include "sim/import/import.h"

#include "common/base/array.h"
#include "sim/import/counters.h"
#include "sim/import/formats.h"

/* The first that recognises a file gets it, so those with the surest marks come first. */
static const struct format *const formats[] = {
    &recording_format, &scrape_format, &trace_format,
    &coflow_format,    &native_format, &topology_format,
};

static const struct format *format_of(const struct source *source)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises(source))
            return formats[i];
    }
    return NULL;
}

/* Leaves the source open only if it gives a format. */
static const struct format *open_format(struct source *source, const char *path,
                                        struct error *error)
{
    if (!source_open(source, path, error))
        return NULL;

    const struct format *format = format_of(source);

    if (!format && source_look_further(source, error) && !(format = format_of(source)))
        error_format(error,
                     "%s:1: not a format that Tactus reads: a scenario, a recording, a topology, a "
                     "PyTorch profiler or Chakra trace, an NCCL log, or an AICB or coflow workload",
                     path);
    if (!format)
        source_close(source);
    return format;
}

bool import_summarise(struct summary *summary, const char *path,
                      const struct import_options *options, struct error *error)
{
    struct source source;

    if (counters_are_in_folder(path))
        return counters_summarise_folder(summary, path, error);
    if (path_is_folder(path))
        return traces_summarise(summary, path, NULL, error);

    const struct format *format = open_format(&source, path, error);

    if (!format)
        return false;

    const bool ok = format->summarise(summary, &source, options, error);

    source_close(&source);
    return ok;
}

/* Any other input brings a whole fabric, or is given one that is made to fit it. */
static bool check_has_topology(const struct format *format, const struct import_options *options,
                               const char *path, struct error *error)
{
    return (options->topology.nics.count == 0 && options->topology.rails == 0) ||
           options->fabric_path || format == &native_format || format == &topology_format ||
           error_set(error, "%s: --nics and --rails describe a topology; %s", path,
                     format == &trace_format ? "give one with --fabric"
                                             : "this file has its own, so leave them out");
}

bool import_load(struct scenario *scenario, char *const *paths, size_t path_count,
                 const struct import_options *options, struct error *error)
{
    struct source source;

    if (path_count > 1 && import_has_recording(paths, path_count))
        return check_has_topology(&recording_format, options, paths[0], error) &&
               recordings_load(scenario, (const char *const *)paths, path_count, NULL, options,
                               error);
    if (path_count > 1 || path_is_folder(paths[0]))
        return check_has_topology(&trace_format, options, paths[0], error) &&
               traces_load(scenario, (const char *const *)paths, path_count, NULL, options, error);

    const struct format *format = open_format(&source, paths[0], error);

    if (!format)
        return false;

    const bool ok = check_has_topology(format, options, paths[0], error) &&
                    format->load(scenario, &source, options, error);

    source_close(&source);
    return ok;
}
