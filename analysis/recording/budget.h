/* Bounds on reading recordings, for a scheduler, which does so on its tenants' behalf. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* Set the first three fields, and zero the rest. One thread may use it. */
struct budget {
    size_t max_bytes; /* that an archive may hold */
    bool (*has_time)(void *context);
    void *context;
    uint64_t step_count;
    bool is_spent;
};

/*
 * Call for each record. Fails once the budget is spent, with an error that says nothing of what the
 * recordings hold. A NULL budget has no bounds.
 */
bool budget_step(struct budget *budget, size_t held_bytes, struct error *error);

/* The same for a larger piece of work, which holds no memory. */
bool budget_check(struct budget *budget, struct error *error);
