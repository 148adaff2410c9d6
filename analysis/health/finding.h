/* Builds a finding: its culprits, and its sentence. */
#pragma once

#include "analysis/health/state.h"

/* Keeps the lowest ranks, in order. Each worker is to be named once. */
void finding_name(struct finding *finding, struct health_worker *worker);

/* A connection that it has already is not added again. */
void finding_name_connection(struct finding *finding, struct health_worker *from,
                             struct health_worker *to);

static inline uint32_t finding_named(uint32_t count)
{
    return count < HEALTH_MAX_NAMED ? count : HEALTH_MAX_NAMED;
}

/* These add to its text. */
void finding_say(struct finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void finding_say_culprits(struct finding *finding);    /* "rank 3 on h1 and 7 more" */
void finding_say_connections(struct finding *finding); /* "from rank 0 on h0 to rank 1 on h1" */

/* Picks the verb that agrees with finding_say_culprits(). */
static inline const char *finding_verb(const struct finding *finding, const char *one,
                                       const char *several)
{
    return finding->worker_count == 1 ? one : several;
}

struct phrase {
    char text[64];
};

/* "8,812" */
struct phrase finding_number(uint64_t number);

/* "all-reduce" */
const char *finding_kind(uint64_t shape);
