/*
 * The real control runs the code of the agent and the scheduler on the simulated clock.
 *
 * Each rank of a job is a process with a page, and each group a communicator of all of them. What
 * the engine learns has gone through pages, agents and messages, and what holds a
 * collective is a gate with a lease.
 *
 *   real.c            makes processes and connections of a scenario's jobs
 *   sender.c          the plugin's side of a page
 *   sender_set.c      from their gates to a collective's speed
 *   site.c            the daemons: site_agent.c and site_scheduler.c
 *   lan.c             the messages between them
 */
#pragma once

#include "sim/fluid/control.h"

extern const struct control_kind real_control;
