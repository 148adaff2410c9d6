/* Puts a question of `tactus why` to recordings. One thread may use an inquiry. */
#pragma once

#include "analysis/attribution/wall_clock.h"
#include "analysis/recording/archive.h"
#include "common/wire/message.h"

/* Set `files`, and zero the rest. */
struct inquiry {
    struct archive_files files;
    struct notes notes;
    /* Times count as the archive's do, and the clock gives the time of day for them. */
    int64_t first_ns;   /* the second in which the first collective ended; 0 where there is none */
    int64_t last_ns;    /* the end of the last event */
    int64_t run_end_ns; /* of the run that was explained */
    struct wall_clock clock;

    struct archive archive;
    bool has_events;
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
