/* What a scheduler is started with (scheduler.h). */
#pragma once

#include "common/base/log.h"
#include "common/rpc/channel.h"
#include "engine/engine.h"
#include "scheduler/recording/recorder.h"

struct tenant_weight {
    char tenant[NAME_BYTES];
    double weight;
};

/* All that these point to must outlive the scheduler. */
struct scheduler_options {
    /* If it is empty, the scheduler hangs each host that it meets off one switch. */
    struct fabric *fabric;
    struct engine_options engine;
    enum mode mode;
    const char *settings_path; /* or NULL */
    const struct tenant_weight *weights;
    size_t weight_count;
    size_t max_jobs;           /* of all tenants together; 0 for QUOTA_ALL_JOBS */
    struct recorder *recorder; /* or NULL */
    struct attribution_worker *attribution_worker; /* or NULL */
    struct search_worker *search_worker;           /* or NULL */
    struct log *log;                               /* or NULL */
    const struct key *key;                         /* its own, or NULL where there are none */

    /* False when the message was dropped. */
    bool (*send)(void *context, const struct peer *peer, const struct message *message);
    void *context;
};
