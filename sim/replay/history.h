/* A recording in memory: the fabric, and each job's collectives. It owns all that it points to. */
#pragma once

#include "common/base/collective.h"
#include "common/fabric/fabric.h"
#include "common/input/notes.h"
#include "common/input/source.h"

/* Bytes on a link for each byte of a collective. */
struct history_load {
    uint32_t link;
    double share;
};

struct history_pattern {
    struct history_job *job;
    uint32_t lane; /* of the job: collectives of one lane run one after another */
    enum collective_kind kind;
    uint32_t size;
    struct flow *flows;
    size_t flow_count;
    struct history_load *loads; /* set only where a capacity has to be estimated */
    size_t load_count;
    struct history_pattern *next; /* of all */
};

/* Times are of the day, so that several runs of a scheduler line up. */
struct history_collective {
    const struct history_pattern *pattern;
    uint64_t bytes;
    int64_t ready_ns;
    int64_t done_ns;
};

struct history_job {
    char name[NAME_BYTES];
    char tenant[NAME_BYTES];
    double weight;
    struct map lanes; /* each value is the pattern that was first on the lane */
    struct history_collective *collectives; /* by the time that they were ready */
    size_t count;
    size_t capacity;
};

struct history {
    struct fabric fabric;
    struct map jobs;
    struct history_pattern *patterns;
    size_t collective_count;
    int64_t first_ns; /* of all collectives */
    int64_t last_ns;
};

/*
 * Reads into a zeroed history, noting any damage. Call history_clear() whether or not it succeeds.
 */
bool history_read(struct history *history, const char *const *paths, size_t path_count,
                  struct source *source, struct notes *notes, struct error *error);
void history_clear(struct history *history);

/* For qsort(). */
int history_compare_readiness(const void *a, const void *b);
