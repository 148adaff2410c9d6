/*
 * Puts a question of `tactus why` to all that a scheduler has recorded, and reads only the files
 * that bear on it. One thread may use a search.
 */
#pragma once

#include "analysis/recording/budget.h"
#include "common/wire/message.h"

/* Set the first three fields, and zero the rest. */
struct search {
    const char *path;      /* that the scheduler records to */
    struct budget *budget; /* or NULL */
    uint64_t cheap_bytes;  /* so much may be read in all to follow episodes into further files */
    bool is_error_private; /* it names files, and is for operators only */
};

/*
 * As inquiry_explain(), but with times of day, and with no labels. Where the request has a tenant,
 * an error that is not private depends on no other tenant's jobs.
 */
bool search_explain(struct search *search, const struct request *request, msgpack_zone *zone,
                    struct explanation *explanation, struct error *error);
