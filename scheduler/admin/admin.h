/* The parts of a scheduler that an operator's requests read and change. */
#pragma once

#include "scheduler/admin/settings_sync.h"
#include "scheduler/core/health.h"

struct admin {
    struct scheduler_context *context;
    const struct journal *journal;
    const struct links *links;
    struct flows *flows;
    const struct registry *registry;
    struct settings_sync *sync;
    const struct health_watch *health;
};
