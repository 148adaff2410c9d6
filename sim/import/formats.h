/* The rows of the table in import.c. Each is defined beside its reader. */
#pragma once

#include "sim/import/import.h"

extern const struct format recording_format;
extern const struct format trace_format;
extern const struct format coflow_format;
extern const struct format native_format;
extern const struct format topology_format;

/* Recordings also come several at once. `source` is the one file, if open, or NULL. */
bool recordings_load(struct scenario *scenario, const char *const *paths, size_t path_count,
                     struct source *source, const struct import_options *options,
                     struct error *error);

/* Traces also come as folders, and several at once. `source` is the one file, if open, or NULL. */
bool traces_summarise(struct summary *summary, const char *path, struct source *source,
                      struct error *error);
bool traces_load(struct scenario *scenario, const char *const *paths, size_t path_count,
                 struct source *source, const struct import_options *options, struct error *error);
extern const struct format scrape_format;
