/*
 * The scheduler without its socket and clock: messages and the time go in, and messages come out
 * through a function. One thread may use a scheduler, and the time that it passes never goes back.
 * Schedulers share no state, so a program may run many at once.
 *
 * A collective's report is handled in core/reports.c, and its order is made in core/orders.c.
 */
#pragma once

#include "scheduler/options.h"

struct scheduler;
struct port_sample;

/* `unix_ns` is the time of day at `now_ns`, for the recording. */
struct scheduler *scheduler_create(const struct scheduler_options *options, int64_t now_ns,
                                   int64_t unix_ns, struct error *error);
void scheduler_destroy(struct scheduler *scheduler);

/* The cluster's mode, which `tactus ctl` may have set to another than that of the options. */
enum mode scheduler_mode(const struct scheduler *scheduler);

/*
 * Puts a new fabric under the running jobs. The engine starts afresh, and the registry stays. The
 * caller may then release the old fabric. False, with nothing changed, when memory runs out.
 */
bool scheduler_replace_fabric(struct scheduler *scheduler, struct fabric *fabric, int64_t now_ns);

/*
 * A request is answered at once, unless agents must be asked. What a report changes waits for
 * scheduler_settle().
 */
void scheduler_take(struct scheduler *scheduler, const struct peer *peer,
                    const struct message *message, int64_t now_ns);

/* What a scrape target has measured at the port that `link` leaves from. */
void scheduler_take_scraped(struct scheduler *scheduler, size_t target, uint32_t link,
                            const struct port_sample *sample, int64_t lifetime_ns, int64_t now_ns);

/* What is wrong with a target, for the log and the status; NULL when nothing is. */
void scheduler_note_target(struct scheduler *scheduler, size_t target, const char *fault);

/* Tells it of the wall clock, which may have stepped. Call it before each batch. */
void scheduler_note_time_of_day(struct scheduler *scheduler, int64_t unix_ns, int64_t now_ns);

/* Counts a message that could not be read. */
void scheduler_count_malformed(struct scheduler *scheduler, const struct error *fault);

/* Messages have been waiting for this long. Collectives that would be over by then are not paced.
 */
void scheduler_note_lag(struct scheduler *scheduler, int64_t lag_ns);

/* Decides, and sends orders, returning how many. Call it after each batch, and at the deadline. */
size_t scheduler_settle(struct scheduler *scheduler, int64_t now_ns);

int64_t scheduler_deadline_ns(const struct scheduler *scheduler);

/* An operator's status as of the last settling, in the zone; or a refusal if memory runs out. */
struct message scheduler_describe(struct scheduler *scheduler, msgpack_zone *zone);

/* What the status would show for one running job. */
struct gain scheduler_measured_gain(const struct scheduler *scheduler, const struct job_key *key);
