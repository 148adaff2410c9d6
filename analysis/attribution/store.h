/*
 * Where the time of each job's collectives went: by the second for the job's latest two minutes,
 * and by the minute for two hours. It also keeps the episodes of each job's health for two hours.
 * Any thread may call, and none holds another up for long.
 */
#pragma once

#include "common/wire/cause.h"
#include "common/wire/message.h"
#include "common/wire/record.h"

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

/*
 * The record's time counts from `started_ns`, and a job's records must come in their order. Returns
 * whether it went on with an episode.
 */
bool store_add_health(struct attribution_store *store, const struct record_health *record,
                      int64_t started_ns);

/* Everything has been added up to the end of this second. */
void store_close_second(struct attribution_store *store, int64_t second);

/* Whether it holds anything of a job of that name. A `tenant` of "" stands for any. */
bool store_knows(struct attribution_store *store, const char *job, const char *tenant);

/*
 * Answers a request "why". The explanation lives in the zone. Without a time, it has all the
 * episodes of the job's latest run. Fails, in words for the user, where the store holds nothing for
 * that job and time.
 */
bool store_explain(struct attribution_store *store, const struct request *request,
                   msgpack_zone *zone, struct explanation *explanation, struct error *error);

/* Fills in the job's slowdown, cause and totals, by its name and tenant. */
void store_summarise(struct attribution_store *store, msgpack_zone *zone, struct status_job *job);
