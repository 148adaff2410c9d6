/*
 * The steps that turn a trace's call log into its ranks.
 *
 *   log_copies.c  drops the lines that a file holds twice
 *   log_owners.c  sorts communicators into ranks
 *   log_runs.c    sorts ranks into runs, and keeps one
 *   log_ranks.c   sizes the job and numbers its ranks
 *   log_groups.c  finds the ranks of each communicator
 *   log_calls.c   makes each rank's calls
 */
#pragma once

#include "sim/trace/call_log.h"
#include "sim/trace/trace.h"

/* trace_finish() calls these in order. */
bool log_drop_copies(struct trace *trace, struct error *error);
bool log_number_ranks(struct trace *trace, struct error *error);
bool log_find_groups(struct trace *trace, struct error *error);
bool log_add_calls(struct trace *trace, struct error *error);

/* These two serve the second, and fail only when memory runs out. */
bool log_list_ranks(struct trace *trace);

/*
 * Drops the ranks of all runs but one. `largest` is the size of the largest communicator, and
 * `is_world` whether that seems to span its job.
 */
bool log_keep_one_run(struct call_log *log, uint32_t largest, bool is_world);

/* The rank's communicator that follows this one, or its first after NULL. NULL at the end. */
struct logged_communicator *log_next_own(const struct logged_rank *rank,
                                         struct logged_communicator *communicator);
