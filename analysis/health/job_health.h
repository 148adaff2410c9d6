/*
 * Finds what hangs or slows one job, from its agents' reports (docs/health.md). It has no clock,
 * fabric or sockets, and never compares two hosts' clocks. One thread may use a job's health.
 */
#pragma once

#include "analysis/health/site.h"
#include "common/wire/health.h"
#include "common/wire/progress.h"

struct job_health;

struct job_health *job_health_create(void);
void job_health_destroy(struct job_health *job);

/* Give a report's positions first, and then its workers. These copy what they keep. */
void job_health_take_position(struct job_health *job, const struct health_origin *origin,
                              uint64_t communicator, uint32_t size,
                              const struct report_position *report);
void job_health_take_worker(struct job_health *job, const struct health_origin *origin,
                            const struct report_worker *report);

/* Call about twice a second. */
void job_health_review(struct job_health *job, const struct health_site *site, int64_t now_ns);

/* As of the last review, and valid until the next. It names no links. */
const struct health *job_health_current(const struct job_health *job);

/* Whether the agent of each rank that it names is trusted. */
bool job_health_is_trusted(const struct job_health *job);
