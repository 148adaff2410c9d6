/* Whose job an operator means by a name, which several tenants may be using. */
#pragma once

#include "scheduler/daemon/cluster.h"

/* Whether the request, which makes this setting, lifts one that holds for every tenant. */
bool job_choice_lifts_shared(const struct cluster *cluster, const struct request *request,
                             const struct ctl_setting *setting);

/*
 * Fails, naming the tenants, where the request could mean several. The key has no tenant where the
 * only thing to lift is a setting for every tenant.
 */
bool job_choice_for_setting(const struct cluster *cluster, const struct request *request,
                            const struct ctl_setting *setting, struct job_key *job,
                            struct error *error);

/* Fails likewise if a tenant other than this one is running a job of that name. */
bool job_choice_check_sole(const struct cluster *cluster, const char *name, const char *tenant,
                           struct error *error);
