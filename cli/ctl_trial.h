/* `tactus ctl trial`: runs an A/B test of coordination, and prints each job's gain. */
#pragma once

#include "common/rpc/control.h"

struct trial_options {
    int64_t duration_ns;
    int64_t period_ns; /* the value of --turn */
    bool as_json;
};

/* It ends early, and prints what it has, when `stop_fd` becomes readable. */
bool ctl_trial(struct control *control, const struct trial_options *options, int stop_fd,
               struct error *error);
