/*
 * Follows a host's connections for steering. It has their paths probed, reports them with their
 * rates, and writes the scheduler's moves into their entries. Where no scheduler steers, it spreads
 * new connections itself.
 *
 * It has no sockets or clock of its own. One thread may use it.
 */
#pragma once

#include "agent/paths/prober.h"
#include "common/gate/connection_entry.h"
#include "common/wire/message.h"

struct tracker;
struct tracked_connection;

/* NULL when memory runs out. Until it is started, it only tells connects not to wait. */
struct tracker *tracker_create(void);

/* Borrows the prober. It is then HOST_STEERS_ALONE. False when memory runs out. */
bool tracker_start(struct tracker *tracker, struct prober *prober, uint64_t seed);

/* Close its connections first. */
void tracker_destroy(struct tracker *tracker);

/*
 * Borrows the entry, whose state has just been read, until it is closed. NULL where that is no
 * connection to another host, or memory runs out.
 */
struct tracked_connection *tracker_open(struct tracker *tracker, struct connection_entry *entry,
                                        const struct connection_state *state, const char *nic);
void tracker_close(struct tracker *tracker, struct tracked_connection *tracked);

/* Takes in what the process has changed. False where the entry is no longer this connection's. */
bool tracker_read(struct tracker *tracker, struct tracked_connection *tracked);

uint64_t tracker_id(const struct tracked_connection *tracked);
const struct connection_state *tracker_state(const struct tracked_connection *tracked);

void tracker_obey(struct tracker *tracker, const struct orders *orders);

/* Its scheduler is gone, or may be. Connections stay where they are. */
void tracker_lose_scheduler(struct tracker *tracker);

/* While the host is released, it is HOST_DOES_NOT_STEER. */
void tracker_release(struct tracker *tracker, bool is_released);

/* As discovery_take_answer(). */
void tracker_take_answer(struct tracker *tracker, uint32_t slot, uint64_t hop, int64_t now_ns);

/* Call at the deadline, which each of the others may bring on. */
void tracker_serve(struct tracker *tracker, int64_t now_ns);
int64_t tracker_deadline_ns(const struct tracker *tracker);

/* Whether it has something to say that should not wait for the next report. */
bool tracker_has_news(const struct tracker *tracker);

/* Lends the report its connections and rates, until the next call. False if some are missing. */
bool tracker_report(struct tracker *tracker, struct report *report, int64_t now_ns);
