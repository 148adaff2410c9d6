/*
 * The streams that are bulk transfers.
 *
 * A transfer's counts, mode and limit are its job's. It is in the engine only while it moves, has a
 * route and would obey. Whatever keeps it out leaves the job's collectives paced.
 */
#pragma once

#include "scheduler/core/context.h"

/* Brings the engine up to date with the stream. */
void transfers_settle(struct scheduler_context *context, struct stream *stream);

/* Takes it out of the engine until it is next settled. */
void transfers_withdraw(struct scheduler_context *context, struct stream *stream);

/* As streams_solo_bps(). */
double transfers_solo_bps(const struct stream_transfer *transfer);

/* Why one of the job's live transfers is not paced. BYPASS_NONE where all are. */
struct bypass_cause transfers_bypass(const struct cluster_job *job);
