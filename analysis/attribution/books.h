/*
 * Where the time of each job's collectives went: by the second for the job's latest two minutes,
 * and by the minute for two hours. Any thread may call, and none holds another up for long.
 */
#pragma once

#include "analysis/attribution/cause.h"
#include "common/wire/message.h"

#define BOOKS_LONGEST_WINDOW_NS (7200 * SECOND_NS)

struct books;

/* `only_job`, which must outlive them, is NULL to keep every job's. NULL when memory runs out. */
struct books *books_create(const char *only_job);
void books_destroy(struct books *books);

/* Whether they are meant to have an account for a job of that name. */
bool books_keep(const struct books *books, const char *job);

struct books_page {
    const char *job;
    const char *tenant;
    int64_t second;   /* of the time of day */
    uint64_t job_run; /* as in a pattern's record */
};

void books_post_work(struct books *books, const struct books_page *page, uint64_t collectives,
                     double solo_s);
void books_post_loss(struct books *books, const struct books_page *page,
                     const struct explanation_cause *cause);

/* All has been posted up to the end of this second. */
void books_close_second(struct books *books, int64_t second);

/*
 * Answers a request "why". The explanation lives in the zone. Fails, in words for the user, where
 * the books hold nothing for that job and time.
 */
bool books_explain(struct books *books, const struct request *request, msgpack_zone *zone,
                   struct explanation *explanation, struct error *error);

/* Fills in the job's slowdown, cause and totals, by its name and tenant. */
void books_summarise(struct books *books, msgpack_zone *zone, struct status_job *job);
