/*
 * The scheduler without its socket and clock: messages and the time go in, and messages come out
 * through a function. One thread may use it, and the time that it passes never goes back.
 */
#pragma once

#include "common/base/log.h"
#include "common/rpc/channel.h"
#include "engine/engine.h"
#include "scheduler/recording/recorder.h"

struct tenant_weight {
    char tenant[NAME_BYTES];
    double weight;
};

/* All that these point to must outlive the scheduler. */
struct scheduler_options {
    /* If it is empty, the scheduler hangs each host that it meets off one switch. */
    struct fabric *fabric;
    struct engine_options engine;
    enum mode mode;
    const char *settings_path; /* or NULL */
    const struct tenant_weight *weights;
    size_t weight_count;
    struct recorder *recorder;                     /* or NULL */
    struct attribution_worker *attribution_worker; /* or NULL */
    struct monitor *monitor;                       /* or NULL */
    struct log *log;                               /* or NULL */
    const struct key *key;                         /* its own, or NULL where there are none */

    /* False when the message was dropped. */
    bool (*send)(void *context, const struct peer *peer, const struct message *message);
    void *context;
};

struct cluster;
struct port_sample;

/* `unix_ns` is the time of day at `now_ns`, for the recording. */
struct cluster *scheduler_create(const struct scheduler_options *options, int64_t now_ns,
                                 int64_t unix_ns, struct error *error);
void scheduler_destroy(struct cluster *cluster);

/* The cluster's, which `tactus ctl` may have set to another than that of the options. */
enum mode scheduler_mode(const struct cluster *cluster);

/*
 * The caller may then release the old fabric. False, with nothing changed, when memory runs out.
 */
bool scheduler_replace_fabric(struct cluster *cluster, struct fabric *fabric, int64_t now_ns);

/*
 * Requests are answered at once, unless agents must be asked; what reports change waits for
 * scheduler_settle().
 */
void scheduler_take(struct cluster *cluster, const struct peer *peer, const struct message *message,
                    int64_t now_ns);

/* What a scrape target has measured at the port that `link` leaves from. */
void scheduler_take_scraped(struct cluster *cluster, size_t target, uint32_t link,
                            const struct port_sample *sample, int64_t lifetime_ns, int64_t now_ns);

/* What is amiss with a target, for the log and the status; NULL when nothing is. */
void scheduler_note_target(struct cluster *cluster, size_t target, const char *fault);

/* Tells it of the wall clock, which may have stepped. Call it before each batch. */
void scheduler_note_time_of_day(struct cluster *cluster, int64_t unix_ns, int64_t now_ns);

/* Counts a message that could not be read. */
void scheduler_count_malformed(struct cluster *cluster, const struct error *fault);

/*
 * Messages have been waiting for this long. Collectives that would be over by then are not paced.
 */
void scheduler_note_lag(struct cluster *cluster, int64_t lag_ns);

/* Decides, and sends orders, returning how many. Call it after each batch, and at the deadline. */
size_t scheduler_settle(struct cluster *cluster, int64_t now_ns);

int64_t scheduler_deadline_ns(const struct cluster *cluster);
