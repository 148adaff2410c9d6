/* A status in Prometheus's text format (docs/monitoring.md). */
#pragma once

#include "common/wire/message.h"

#include <stdio.h>

/* Up to `max_jobs` live jobs get series: an equal share for each tenant, and its oldest first. */
void metrics_write(const struct status *status, size_t max_jobs, FILE *stream);
