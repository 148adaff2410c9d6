/*
 * Starts an agent inside the job, on a host that runs none. The job's first process on the host
 * starts it (common/gate/embedded.h), and the job's other processes connect to that one. When that
 * process dies, whichever of the others looks first starts the next agent. Calls must not overlap.
 */
#pragma once

#include "common/base/error.h"

struct embedded_agent;

/* For a program that has the agent linked in, so that no second library is looked for. */
void fallback_provide(const struct embedded_agent *agent);

/* Like doorbell_connect(). Starts the agent if no process of the job has. */
int fallback_connect(const char *scheduler, const char *job, int page_fd, struct error *error);

/* If this process holds the agent, lets the last counts leave. Takes at most a lease. */
void fallback_flush(void);
