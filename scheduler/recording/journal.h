/*
 * Chooses what goes into the recording and to the attribution worker. Without either, it only keeps
 * the time of day.
 */
#pragma once

#include "analysis/attribution/wall_clock.h"
#include "common/wire/health.h"
#include "scheduler/core/context.h"

/* Set the first three fields, and zero the rest. */
struct journal {
    const struct scheduler_context *context;
    int64_t started_ns;
    int64_t started_unix_ns;
    uint64_t chapter;
    size_t link_count; /* recorded in this chapter */
    uint64_t last_pattern_id;
    uint64_t last_job_run;
    int64_t origin_ns; /* as in a start record */
    struct wall_clock wall_clock;
};

/* Records the start and the fabric, or what the recording lacks of them. */
void journal_fabric(struct journal *journal);

/* Whether a reader needs journal_pattern() to understand the stream's latest collective. */
bool journal_lacks_pattern(struct journal *journal, const struct stream *stream);
void journal_pattern(struct journal *journal, struct stream *stream, const struct connection *flows,
                     size_t flow_count);

/* Records the stream's latest collective. */
void journal_collective(struct journal *journal, struct stream *stream);

/* Records what the engine makes of the link now that it has this sample, if anything is wrong. */
void journal_link(struct journal *journal, uint32_t link, const struct link_sample *sample);

/* Records how the transfer has moved, going by its member's totals. */
void journal_transfer(struct journal *journal, const struct stream *stream, bool is_stalled);

/* Records the rest of the transfer. Call it before its member loses its session. */
void journal_transfer_end(struct journal *journal, const struct stream *stream);

/*
 * Call when a job's health changes, as it does when the job ends, and every 10 s or so for as long
 * as it has a cause.
 */
void journal_health(struct journal *journal, const struct job_key *job,
                    const struct health *health);

/* The present, as records count it (wall_clock.h). */
int64_t journal_steady_ns(const struct journal *journal);

/* Notes and records a step of the wall clock, if it has taken one. */
void journal_time_of_day(struct journal *journal, int64_t unix_ns);

/* Call every second or so. */
void journal_clock(struct journal *journal);

/* The fabric has been replaced: goes on as another run would. */
void journal_restart(struct journal *journal);

/* Records it again, if it has been. */
void journal_changed_cable(struct journal *journal, uint32_t link);
