/* What the store holds. Private to store.c, which writes it, store_query.c and reblame.c. */
#pragma once

#include "analysis/attribution/episodes.h"
#include "common/base/fair_table.h"
#include "common/base/map.h"
#include "common/base/name.h"
#include "common/wire/cause.h"

#include <pthread.h>

#define STORE_SLICES 120

/* A slice knows the parties to its largest losses, and of the rest only the kind. */
#define SLICE_MAX_ENTRIES 8

/* A cause without its figures, kept once for all the entries that share it. */
struct party {
    struct fair_entry share; /* of the tenant whose loss it first explained */
    size_t entry_count;
    size_t key_bytes; /* from the next member on */
    double nominal_bps;
    enum cause cause;
    uint32_t link_count;
    uint32_t more_links;
    bool is_guess;
    char names[]; /* the job, its tenant, the host and the links, one after another */
};

static inline const char *party_next_name(const char *name)
{
    return name + strlen(name) + 1;
}

struct entry {
    struct party *party; /* NULL where the entry is free */
    float lost_s;
    float rate_bps;
};

struct sums {
    uint64_t collectives;
    double solo_s;
    double lost_s[CAUSES];
};

struct slice {
    int64_t first_second; /* of those that it holds anything of */
    int64_t last_second;
    struct sums sums; /* no collectives where the slice is free */
    struct entry entries[SLICE_MAX_ENTRIES];
};

enum tier {
    TIER_SECONDS,
    TIER_MINUTES,
    TIERS,
};

/* So many runs of one name are told apart. The oldest beyond them count as one. */
#define STORE_MAX_RUNS 16

struct window {
    int64_t first_second;
    int64_t last_second;
};

struct job_losses {
    struct job_key key;
    struct fair_entry share;
    int64_t last_second;
    uint64_t job_run; /* the latest */
    struct window runs[STORE_MAX_RUNS];
    size_t run_count;
    struct sums total;
    struct slice slices[TIERS][STORE_SLICES]; /* rings */
};

struct attribution_store {
    const char *only_job;
    pthread_mutex_t lock;
    struct map jobs; /* by key */
    struct map parties;
    struct fair_table job_shares;
    struct fair_table party_shares;
    struct episodes episodes;
    int64_t closed_second;
};
