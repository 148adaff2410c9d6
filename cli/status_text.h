/* What `tactus status` and `tactus top` both say of jobs and links. */
#pragma once

#include "common/base/text.h"
#include "common/wire/message.h"

/* Such as "train (1000)", or "train" where `tenant` is NULL. */
struct text status_text_of_name(const char *job, const char *tenant);

/* Such as "coordinated", or "not paced: shares no link". */
struct text status_text_of_job(const struct status_job *job);

/* Such as " (congested) (2Gbps of background traffic)"; "" for a healthy link. */
struct text status_text_of_link(const struct status_link *link);

/*
 * Keeps the links that are down and then the busiest, in falling order, and returns how many.
 * `busiest` has room for one more than `max_count`.
 */
size_t status_find_busiest(const struct status *status, const struct status_link **busiest,
                           size_t max_count);
