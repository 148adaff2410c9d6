/*
 * What the first rank of each job did and when, in memory that the ranks share. A rank cannot tell
 * a hold from a slow network, so a collective is one span of sending, from ready to done, and its
 * speed is given as 1. A zeroed log is empty. Read it once the ranks have ended.
 */
#pragma once

#include "common/base/atomic.h"
#include "sim/fluid/observer.h"
#include "sim/scenario/scenario.h"

/* Hours of most scenarios. Only the part that is used takes memory. */
#define SPAN_LOG_MAX_SPANS 250000

/* It names its step by number, since a rank may have its own copy of the scenario. */
struct logged_span {
    size_t job;
    size_t step;
    int64_t begin_ns;
    int64_t end_ns;
};

struct span_log {
    size_t offered; /* those beyond the bound are dropped */
    struct logged_span spans[SPAN_LOG_MAX_SPANS];
};

static inline void span_log_add(struct span_log *log, const struct logged_span *span)
{
    const size_t place = fetch_and_add(&log->offered, 1);

    if (place < SPAN_LOG_MAX_SPANS)
        log->spans[place] = *span;
}

/* About when spans began to be dropped, or NEVER_NS. */
static inline int64_t span_log_full_ns(const struct span_log *log)
{
    return log->offered > SPAN_LOG_MAX_SPANS ? log->spans[SPAN_LOG_MAX_SPANS - 1].begin_ns
                                             : NEVER_NS;
}

static inline void span_log_replay(const struct span_log *log, const struct scenario *scenario,
                                   const struct observer *observer)
{
    for (size_t i = 0; i < log->offered && i < SPAN_LOG_MAX_SPANS; i++) {
        const struct logged_span *logged = &log->spans[i];
        const struct step *step = &scenario->jobs[logged->job].steps[logged->step];
        const bool is_sending = step->type == STEP_COLLECTIVE;
        const struct span span = {.job = logged->job,
                                  .kind = is_sending ? SPAN_SENDING : SPAN_COMPUTE,
                                  .begin_ns = logged->begin_ns,
                                  .end_ns = logged->end_ns,
                                  .speed = is_sending ? 1 : 0,
                                  .step = is_sending ? step : NULL};

        observer->span(observer->context, &span);
    }
}
