/*
 * Joins the records of each job's health into episodes: stretches of time with one cause and the
 * same culprits. Private to the store, whose lock guards it. Times are the store's.
 */
#pragma once

#include "analysis/recording/archive.h"
#include "common/base/fair_table.h"
#include "common/wire/message.h"

/* For one job. The oldest go first, and of those first the ones in which nothing was at fault. */
#define EPISODES_MAX 64

/* For all jobs together. An episode that names one rank takes about 700 B. */
#define EPISODES_MAX_BYTES (32 << 20)

/* The collective that waited for a rank may end just after the job is found to be well. */
#define EPISODES_AFTERMATH_NS (2 * SECOND_NS)

struct episode {
    TAILQ_ENTRY(episode) siblings;
    struct fair_entry share;
    struct job_episodes *job;
    int64_t from_ns;
    int64_t to_ns; /* where it has not ended, the time of its latest record */
    bool has_ended;
    struct health *health; /* the costliest that was recorded, and of those the latest */
};

struct job_episodes {
    struct job_key key;
    TAILQ_HEAD(episode_list, episode) list; /* in order, and never empty */
    size_t count;
    int64_t forgotten_ns; /* the latest end of those that found no room; or 0 */
};

/* Set the capacity of `shares` to EPISODES_MAX_BYTES, and zero the rest. */
struct episodes {
    struct map jobs; /* by key */
    struct fair_table shares;
};

/* Returns whether the health went on with the job's latest episode. */
bool episodes_take(struct episodes *episodes, const struct job_key *key,
                   const struct health *health, int64_t time_ns);

/* Drops those that were over before this time. */
void episodes_expire(struct episodes *episodes, int64_t before_ns);

/* NULL where the job has none. */
const struct job_episodes *episodes_of(const struct episodes *episodes, const struct job_key *key);

/*
 * The stall or straggler that most bears on collectives that ended in this time, of those that
 * lasted into their run. NULL where there is none, or `job` is NULL.
 */
const struct health *episodes_find_fault(const struct job_episodes *job, struct archive_span span,
                                         int64_t run_start_ns);

/* Whether that, which may be NULL, names ranks that kept the others waiting. */
bool episodes_blames_ranks(const struct health *fault);

/* Gives the explanation those that meet the span, in the zone. False when memory runs out. */
bool episodes_list(const struct job_episodes *job, struct archive_span span, msgpack_zone *zone,
                   struct explanation *explanation);
