/* Fits a period to measured collectives, whose sizes and times vary from one repeat to the next. */
#pragma once

#include "common/base/collective.h"
#include "model/period/period.h"

struct period_sample {
    enum collective_kind kind;
    double bytes;
    /* Since the one before ended. Unlike the time between starts, a slow network does not add to
     * it. */
    double gap_ns;
};

/* The samples are of one collective stream, in order. Gaps alone can show a period. */
struct period period_fit(const struct period_sample *stream, size_t count);
