/*
 * The front door for users' files. It knows a file by its content, gzipped or not, and either says
 * what is in it or makes a scenario of it (docs/traces.md).
 */
#pragma once

#include "model/topology/topology.h"
#include "sim/import/placement.h"
#include "sim/import/summary.h"
#include "sim/scenario/scenario.h"

/* Zero asks for the default of each. */
struct import_options {
    const char *fabric_path;
    struct topology_options topology;
    /* The rest is for traces, which name no hosts. */
    bool has_placement; /* whether the user chose it */
    enum placement placement;
    uint64_t seed;
    uint32_t ranks;
    uint32_t gpus_per_host;
    int64_t iteration_ns;
};

/* A row of the table in import.c. Each function gets a source that has just been opened. */
struct format {
    bool (*recognises)(const struct source *source);
    bool (*summarise)(struct summary *summary, struct source *source,
                      const struct import_options *options, struct error *error);
    /* Into a zeroed scenario. What was assumed goes into its notes. */
    bool (*load)(struct scenario *scenario, struct source *source,
                 const struct import_options *options, struct error *error);
};

bool import_summarise(struct summary *summary, const char *path,
                      const struct import_options *options, struct error *error);

/* Whether one of these is a recording, so that all must be. A pipe is not looked into. */
bool import_has_recording(char *const *paths, size_t path_count);

/* What several recordings hold together. */
bool import_summarise_recordings(struct summary *summary, char *const *paths, size_t path_count,
                                 struct error *error);

/*
 * Fills a zeroed scenario from one file of any format, several recordings, or several traces.
 * Call scenario_clear() whether or not it succeeds.
 */
bool import_load(struct scenario *scenario, char *const *paths, size_t path_count,
                 const struct import_options *options, struct error *error);
