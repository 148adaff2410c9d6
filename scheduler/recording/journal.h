/* Chooses what goes into the recording and to the attribution_worker. These do nothing without
 * either. */
#pragma once

#include "scheduler/core/cluster.h"

/* Records the start and the fabric, or what the recording lacks of them. */
void journal_fabric(struct cluster *cluster);

/* Records the stream's latest collective, after whatever a reader needs to understand it. */
void journal_collective(struct cluster *cluster, struct stream *stream);

/* Records what the engine makes of the link now that it has this sample, if anything is amiss. */
void journal_link(struct cluster *cluster, uint32_t link, const struct link_sample *sample);

/* Records how the member's transfer has moved. Its totals must be that of the same report. */
void journal_transfer(struct cluster *cluster, struct cluster_member *member,
                      const struct report_transfer *report);

/* Records the rest of the member's transfer, if it has one. Call it before the member loses its
 * session. */
void journal_transfer_end(struct cluster *cluster, struct cluster_member *member);

/* The present, as records and store count it (wall_clock.h). */
int64_t journal_steady_ns(const struct cluster *cluster);

/* Notes and records a step of the wall clock, if it has taken one. */
void journal_time_of_day(struct cluster *cluster, int64_t unix_ns);

/* Call every second or so. */
void journal_clock(struct cluster *cluster);

/* The fabric has been replaced: goes on as another run would. */
void journal_restart(struct cluster *cluster);

/* Records it again, if it has been. */
void journal_changed_cable(struct cluster *cluster, uint32_t link);
