/*
 * Finds which source ports take which path, for all of a host's connections (docs/steering.md).
 * Connections with the same ends share a survey, which is kept for the next job. A destination is
 * probed only while a connection uses it, and the host's probes keep to one rate.
 *
 * It has no sockets or clock of its own. One thread may use it.
 */
#pragma once

#include "agent/paths/survey.h"

/* Switches answer from their processors, and most limit that to some hundreds a second. */
#define DISCOVERY_PROBES_PER_S 200
#define DISCOVERY_BURST_PROBES 100

/* Beyond so many, a connection is not steered. */
#define DISCOVERY_MAX_SURVEYS 4096

struct discovery;

/* Borrows the prober. NULL when memory runs out. */
struct discovery *discovery_create(struct prober *prober, uint64_t seed);
void discovery_destroy(struct discovery *discovery);

/* The survey is valid until it is released. NULL where there is no room. */
struct survey *discovery_use(struct discovery *discovery, const struct flow_ends *ends);
void discovery_release(struct discovery *discovery, struct survey *survey);

/* As survey_hold_port(), which may call for a probe. */
bool discovery_hold_port(struct discovery *discovery, struct survey *survey, uint16_t port);

/* Routes may have changed. It checks every destination, unless it has just done so. */
void discovery_doubt(struct discovery *discovery, int64_t now_ns);

/* Sends the probes that are due. Call it at the deadline, which each of the others may bring on. */
void discovery_serve(struct discovery *discovery, int64_t now_ns);
int64_t discovery_deadline_ns(const struct discovery *discovery);

/* A switch's address, or HOP_DESTINATION; 0 where it is clear that no answer will come. */
void discovery_take_answer(struct discovery *discovery, uint32_t slot, uint64_t hop,
                           int64_t now_ns);

/* Rises whenever a survey's version does. */
uint64_t discovery_version(const struct discovery *discovery);

/* All that it has sent. */
uint64_t discovery_probe_count(const struct discovery *discovery);
