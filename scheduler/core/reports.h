/*
 * Handles an agent's report, which is how the scheduler hears of every collective and transfer.
 * Members go to the registry, their collectives to their streams, and samples of NICs to the links.
 * Nothing is decided until the batch of reports is settled.
 */
#pragma once

#include "scheduler/admin/settings_sync.h"
#include "scheduler/core/health.h"

struct report_handler {
    struct scheduler_context *context;
    struct links *links;
    struct streams *streams;
    struct registry *registry;
    struct settings_sync *sync;
    struct health_watch *health;
};

/* The report has passed access_admit(). Returns its session, or NULL where it was dropped. */
struct session *reports_take(const struct report_handler *handler, const struct peer *peer,
                             const struct report *report);
