/*
 * Reads how far a rank has got (common/gate/progress.h). The process can write anything there, so
 * whatever it holds must give a report that the scheduler accepts.
 */
#pragma once

#include "agent/member.h"

/* A number that changes whenever the rank launches, sends, receives or is held. */
uint64_t position_activity(const struct rank *rank);

/* How many entries of the page's `peers` are in use, from entry 1 on. */
uint32_t position_peer_count(const struct rank *rank);

uint64_t position_launch_count(const struct rank *rank);

/* By its number from 0, if the page still has it. Its time is not negative. */
struct page_launch position_launch(const struct rank *rank, uint64_t number);

/* Adds the position to the outbox, with the details that its member has been asked for. */
void position_report(const struct rank *rank, uint64_t worker, bool is_closed,
                     struct outbox *outbox, int64_t now_ns);

/* Gives the track as many launches as the rank's member has been asked for. False without memory.
 */
bool position_fill_track(const struct rank *rank, struct report_track *track, struct arena *arena,
                         int64_t now_ns);

/* Adds to each rank's `lag_ns`, for the launches that all of the member's have newly made. */
void position_measure_lags(struct member *member);
