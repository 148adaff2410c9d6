/* A status in Prometheus's text format (docs/monitoring.md). */
#pragma once

#include "common/wire/message.h"

#include <stdio.h>

/*
 * Up to `max_jobs` live jobs get series, those that are unwell first. Within each of the two
 * groups, tenants have equal shares, which go to their gravest and then their oldest jobs.
 */
void metrics_write(const struct status *status, size_t max_jobs, FILE *stream);

/* Counts jobs and suspects, and names none. */
void metrics_write_public(const struct status *status, FILE *stream);
