/*
 * Joins the evidence of several jobs: which hosts and links they have blamed in the last hour. A
 * zeroed table is empty.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/name.h"
#include "common/wire/health.h"

#define SUSPECT_MEMORY_NS (3600 * SECOND_NS)

struct suspects {
    struct map by_name[SUSPECT_KINDS];
};

/* Call again and again while the health lasts. Faults of the job's own software blame nobody. */
void suspects_note(struct suspects *suspects, const struct job_key *job,
                   const struct health *health, int64_t now_ns);

void suspects_forget(struct suspects *suspects, int64_t now_ns);

size_t suspects_count(const struct suspects *suspects);

/* Fills in so many, those that most tenants and jobs blame first. They borrow their names. */
void suspects_list(const struct suspects *suspects, struct health_suspect *list, int64_t now_ns);

void suspects_clear(struct suspects *suspects);
