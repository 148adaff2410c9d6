/*
 * What some recordings hold together, with each thing once and in order, however their files were
 * given or joined. It owns all that it points to. One thread may use it.
 */
#pragma once

#include "analysis/recording/budget.h"
#include "analysis/recording/cables.h"
#include "common/input/notes.h"
#include "common/input/source.h"
#include "common/wire/record.h"
#include "model/topology/fabric.h"

struct archive_files {
    const char *const *paths;
    size_t count;
    struct source *source; /* the only one, if it is open already; or NULL */
};

/* The events to keep are those that meet this time, which counts as `base_ns` does. */
struct archive_span {
    int64_t from_ns;
    int64_t to_ns;
};

/* One run of a job. */
struct archive_job {
    const struct job_key *key;
    size_t ordinal; /* among those of its name and tenant, from 1 */
    char label[NAME_BYTES];
    double weight;
    int64_t first_ns; /* these count as `base_ns` does */
    int64_t last_ns;
};

/* Times within an epoch count from its start. */
struct archive_pattern {
    const struct archive_epoch *epoch;
    const struct job_key *key;
    struct record_pattern record;
    bool is_used;
    int64_t first_ns;
    int64_t last_ns;
    int64_t longest_gap_ns;
    size_t job; /* where it is used, and its job is listed */

    /* Of its latest collective in the order of the files. */
    uint64_t chapter;
    int64_t done_ns;
    size_t spell; /* among its epoch's */
    uint64_t spell_chapter;

    struct record_flow flows[]; /* those of `record` */
};

/* A time over which a pattern was used with no gap that a failover would fit in. */
struct archive_spell {
    const struct archive_pattern *pattern;
    int64_t from_ns;
    int64_t to_ns;
};

struct archive_transfer {
    uint64_t number;
    const struct job_key *key;
    const char *host;
    bool is_write;
    char peer[];
};

struct archive_event {
    enum record_type type; /* COLLECTIVE, LINK or TRANSFER */
    uint32_t place;        /* the late host or FABRIC_NONE; the link */
    int64_t from_ns;
    int64_t to_ns;
    union {
        struct {
            const struct archive_pattern *pattern;
            uint64_t bytes;
            int64_t late_ns;
            int64_t held_ns;
            uint64_t limit_bps;
        } collective;
        struct {
            double capacity_bps;
            double background_bps;
            bool is_down;
        } link;
        struct {
            const struct archive_transfer *transfer;
            uint64_t bytes;
            int64_t due_ns;
        } transfer;
    } as;
};

struct archive_health {
    int64_t time_ns;
    size_t place; /* in the files, which orders those of one time */
    struct health *health;
};

/* What an epoch holds of one job's health. The job may have no run, as a small one has none. */
struct archive_health_log {
    struct job_key key;
    struct archive_span *stretches; /* over which it has records, whether or not they are kept */
    size_t stretch_count;
    size_t stretch_capacity;
    struct archive_health *records; /* in order */
    size_t record_count;
    size_t record_capacity;
};

/* What one scheduler recorded on one fabric, in any number of files. */
struct archive_epoch {
    int64_t unix_ns;   /* as its start record has it */
    int64_t origin_ns; /* that of the same scheduler's first epoch */
    int64_t series_ns; /* that of the first scheduler to have written its file */
    uint64_t series_place;
    int64_t base_ns;       /* its start, by the last setting of that scheduler's wall clock */
    int64_t first_ns;      /* the end of its first collective, or 0 */
    int64_t last_ns;       /* the end of its last event */
    int64_t busy_until_ns; /* the end of its last collective */
    bool marks_runs;       /* as release 0.1 did not */
    struct fabric fabric;
    struct cable_index cables;
    struct map patterns;          /* by number */
    struct map transfers;         /* likewise */
    struct map steps;             /* of the wall clock: a struct record_clock by its time */
    struct map health_logs;       /* by key */
    struct archive_event *events; /* by their ends */
    size_t event_count;
    size_t event_capacity;
    struct archive_spell *spells; /* whether or not their events are kept */
    size_t spell_count;
    size_t spell_capacity;

    /* Private to epoch_order.c. */
    const struct archive_epoch *predecessor; /* one that a file holds before it; or NULL */
    uint64_t places_after_predecessor;
    bool precedes_next;
};

struct archive {
    struct map epoch_by_start;
    struct map keys;               /* each struct job_key, once */
    struct archive_epoch **epochs; /* in order */
    size_t epoch_count;
    struct archive_job *jobs; /* in the order that they began */
    size_t job_count;
    size_t held_bytes;     /* roughly */
    size_t max_jobs;       /* or 0 */
    struct budget *budget; /* or NULL */

    /* Which records of health to keep. With a span of zeros, none are. */
    struct archive_span health_span;
    const struct job_key *health_job; /* NULL for every job's */
};

void archive_clear(struct archive *archive);

/* The record of a cable of the epoch, which borrows its names. */
struct record_cable archive_cable(const struct archive_epoch *epoch, size_t cable);

/* Puts the file, or the first of several, in front of the message. Returns false. */
bool archive_wrap(const struct archive_files *files, struct error *error);
