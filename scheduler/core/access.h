/*
 * What each role may say and see (docs/security.md). A scheduler with no keys takes its own
 * user and root as ROLE_ANYONE, and each other user as a tenant.
 *
 * The rest of the scheduler takes what has passed here at its word.
 */
#pragma once

#include "scheduler/core/context.h"
#include "scheduler/core/quota.h"

/*
 * Strips the message of what this peer may not say. False, with the reason, where that is all of
 * it. `sessions` is the registry's.
 */
bool access_admit(const struct scheduler_context *context, struct quotas *quotas,
                  const struct map *sessions, const struct peer *peer, struct message *message,
                  struct error *error);

/* Counts and logs a refusal, and tells the peer. */
void access_refuse(struct scheduler_context *context, const struct peer *peer,
                   const struct error *reason);

/* False, with the reason, for a member of an admitted report that the session may not report. */
bool access_admit_member(const struct scheduler_context *context, struct session *session,
                         const struct report *report, const struct report_member *member,
                         struct error *error);

/* Whose job a session reports, where it says that it is `claimed`'s. */
const char *access_tenant(const struct session *session, const char *claimed);

/* The reverse: what the session's agent calls that tenant, or "" where that is all of its jobs. */
const char *access_agents_name_for(const struct session *session, const char *tenant);

/* Whether it sees links, and the jobs of all tenants. */
bool access_sees_all(const struct peer *peer);

bool access_sees_tenant(const struct peer *peer, const char *tenant);

/* Whether its agent is given settings to keep, and is believed when it hands them back. */
bool access_keeps_settings(const struct peer *peer);

/*
 * A setting is handed to agents with a seal, and taken back only with it. So an agent can keep what
 * an operator has said, and cannot say anything itself. 0 where there are no keys.
 */
uint64_t access_seal(const struct scheduler_context *context, const struct ctl_setting *setting);
bool access_is_genuine(const struct scheduler_context *context, const struct ctl_setting *setting);
