/* Puts a question of `tactus why` to recordings. One thread may use an inquiry. */
#pragma once

#include "analysis/attribution/run_choice.h"
#include "analysis/attribution/wall_clock.h"

/* What the attributor remembers of links, and the rest of a minute that the window begins in. */
#define INQUIRY_LEAD_IN_NS (90 * SECOND_NS)

/* Set `files`, and perhaps `archive.budget` and `runs.ignores_labels`. Zero the rest. */
struct inquiry {
    struct archive_files files;
    struct notes notes;
    /* Times count as the archive's do, and the clock gives the time of day for them. */
    int64_t first_ns;   /* the second of the first collective, or else of the first health; or 0 */
    int64_t last_ns;    /* the end of the last event */
    int64_t run_end_ns; /* of the run that was explained */
    struct wall_clock clock;

    struct archive archive;
    struct runs runs;
    bool has_events;
    bool is_unreadable; /* it failed on the files, and not for want of an answer in them */
};

/* Call inquiry_close() whether or not it succeeds. */
bool inquiry_open(struct inquiry *inquiry, struct error *error);
void inquiry_close(struct inquiry *inquiry);

/*
 * The skew when the clock showed the request's time. If it did so twice, the later counts at which
 * the job was running.
 */
int64_t inquiry_skew_showing(const struct inquiry *inquiry, const struct request *request);

/*
 * As store_explain(), about one run of the job: the one that its label says (labels.h), or else the
 * last to have run at that time. Call it once. The request's time and the answer's count as the
 * archive's do.
 */
bool inquiry_explain(struct inquiry *inquiry, const struct request *request, msgpack_zone *zone,
                     struct explanation *explanation, struct error *error);

/* The skew for that answer, where the request had no time. */
int64_t inquiry_skew_at_end(const struct inquiry *inquiry, const struct explanation *explanation);
