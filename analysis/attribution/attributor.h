/*
 * Reads records, from a file or a running scheduler, and adds to the store what each job lost and
 * to what. The same records give the same result. One thread may use an attributor.
 */
#pragma once

#include "analysis/attribution/store.h"
#include "common/wire/record.h"

/* A collective is judged when its contenders have ended too, and its links' counters have come. */
#define ATTRIBUTOR_DELAY_NS (3 * SECOND_NS)

struct attributor;

/* The store must outlive it. NULL when memory runs out. */
struct attributor *attributor_create(struct attribution_store *store);
void attributor_destroy(struct attributor *attributor);

/* Fails on a cable that cannot be. */
bool attributor_take(struct attributor *attributor, const struct record *record,
                     struct error *error);

/* No more records will come: judges all that was waiting for them. */
void attributor_finish(struct attributor *attributor);
