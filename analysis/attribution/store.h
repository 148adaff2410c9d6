/*
 * Where the time of each job's collectives went: by the second for the job's latest two minutes,
 * and by the minute for two hours. Any thread may call, and none holds another up for long.
 */
#pragma once

#include "common/wire/cause.h"
#include "common/wire/message.h"

#define STORE_MAX_WINDOW_NS (7200 * SECOND_NS)

struct attribution_store;

/* `only_job`, which must outlive the store, is NULL to keep every job's. NULL when memory runs out.
 */
struct attribution_store *store_create(const char *only_job);
void store_destroy(struct attribution_store *store);

/* Whether the store is meant to keep a job of that name. */
bool store_keeps(const struct attribution_store *store, const char *job);

struct store_slot {
    const char *job;
    const char *tenant;
    int64_t second;   /* of the time of day */
    uint64_t job_run; /* as in a pattern's record */
};

void store_add_work(struct attribution_store *store, const struct store_slot *slot,
                    uint64_t collectives, double solo_s);
void store_add_loss(struct attribution_store *store, const struct store_slot *slot,
                    const struct explanation_cause *cause);

/* Everything has been added up to the end of this second. */
void store_close_second(struct attribution_store *store, int64_t second);

/*
 * Answers a request "why". The explanation lives in the zone. Fails, in words for the user, where
 * the store holds nothing for that job and time.
 */
bool store_explain(struct attribution_store *store, const struct request *request,
                   msgpack_zone *zone, struct explanation *explanation, struct error *error);

/* Fills in the job's slowdown, cause and totals, by its name and tenant. */
void store_summarise(struct attribution_store *store, msgpack_zone *zone, struct status_job *job);
