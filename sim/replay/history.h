/* What a replay needs of an archive: one fabric, each job's collectives, and the transfers. It owns
 * all that it points to. */
#pragma once

#include "common/base/collective.h"
#include "common/input/notes.h"
#include "model/traffic/link_loads.h"

struct archive;

struct history_pattern {
    struct history_job *job;
    uint32_t stream; /* of the job: collectives of one stream run one after another */
    enum collective_kind kind;
    uint32_t size;
    struct connection *flows;
    size_t flow_count;
    struct loaded_link *loads; /* set only where a capacity has to be estimated */
    size_t load_count;
    int64_t outage_ns; /* how long no scheduler had been recording, in all, before its own */
    struct history_pattern *next; /* of all */
};

/* Times are of the day, so that several runs of a scheduler line up. */
struct history_collective {
    const struct history_pattern *pattern;
    uint64_t bytes;
    int64_t ready_ns; /* on its last host, since it cannot run without that one */
    int64_t late_ns;  /* how much sooner it was ready on its first */
    int64_t done_ns;
    int64_t gap_ns; /* how long the job had been silent before it, while a scheduler recorded */
};

struct history_job {
    char name[NAME_BYTES]; /* its label in the archive */
    double weight;
    struct map streams; /* each value is the pattern that was first on the stream */
    struct history_collective *collectives; /* at least one, by when they were ready */
    size_t count;
    size_t capacity;
};

/* A transfer or, where it paused, one stretch of it. */
struct history_transfer {
    char job[NAME_BYTES];
    char peer[NAME_BYTES];
    uint32_t host; /* FABRIC_NONE where the fabric lacks it */
    bool is_write;
    uint64_t bytes;
    int64_t from_ns;
    int64_t to_ns;
    int64_t due_ns; /* or 0 */
};

struct history {
    struct fabric fabric;
    struct history_job *jobs;
    size_t job_count;
    struct history_transfer *transfers;
    size_t transfer_count;
    size_t transfer_capacity;
    struct history_pattern *patterns;
    size_t collective_count;
    int64_t first_ns; /* of all collectives and transfers */
    int64_t last_ns;
    int64_t first_done_ns; /* of all collectives */
};

/* Fills a zeroed history. Call history_clear() whether or not it succeeds. */
bool history_build(struct history *history, const struct archive *archive, struct error *error);
void history_clear(struct history *history);

double history_bytes(const struct history_collective *first, size_t count);

/* For qsort(). */
int history_compare_readiness(const void *a, const void *b);
