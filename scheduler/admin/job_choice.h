/* Whose job an operator means by a name, which several tenants may be using. */
#pragma once

#include "scheduler/admin/admin.h"

/* Whether the request, which makes this setting, lifts one that holds for every tenant. */
bool job_choice_lifts_shared(const struct admin *admin, const struct request *request,
                             const struct ctl_setting *setting);

/* Whether it names a job to a standby whose agents, who know the tenants, are yet to come. */
bool job_choice_is_too_soon(const struct admin *admin, const struct request *request);

/*
 * Fails, naming the tenants, where the request could mean several. The key has no tenant where the
 * request lifts a setting, and no tenant is known to have one or such a job.
 */
bool job_choice_for_setting(const struct admin *admin, const struct request *request,
                            const struct ctl_setting *setting, struct job_key *job,
                            struct error *error);

/* Fails likewise if a tenant other than this one is running a job of that name. */
bool job_choice_check_sole(const struct admin *admin, const char *name, const char *tenant,
                           struct error *error);
