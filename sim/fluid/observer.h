/* A way to watch a simulated run, span by span. It is called from the thread that runs it. */
#pragma once

#include "model/traffic/maxmin.h"

enum span_kind {
    SPAN_COMPUTE,
    SPAN_SENDING, /* as fast as the network allows */
    SPAN_HELD,    /* sending no faster than an order allows, or shifted and not sending at all */
};

/* A job's groups may be sending at once, and while it computes. */
struct span {
    size_t job;
    enum span_kind kind;
    int64_t begin_ns;
    int64_t end_ns;
    double speed;                  /* it fills this much of each load's share of the link */
    const struct link_load *loads; /* by the fabric's numbers; they last as long as the run */
    size_t load_count;
    const struct step *step; /* the collective; NULL for compute and shifts */
};

struct observer {
    void (*span)(void *context, const struct span *span);
    void *context;
    /* Unless 0, the run ends soon after this, and its results are void. span() may set it. */
    int64_t until_ns;
};
