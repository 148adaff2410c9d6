/*
 * The agent: one for each host, between its training processes and the scheduler.
 * It sleeps until a process rings, an order arrives or a lease needs renewing. One thread.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/log.h"

#define AGENT_RELEASE_PATH "/run/tactus/release"

/* The texts must outlive the agent. */
struct agent_options {
    const char *schedulers; /* endpoints, separated by commas */
    const char *keys;       /* a key's file or folder, or NULL; a private agent's is a tenant's */
    const char *socket_path;
    const char *host;
    const char *sysfs_root;
    const char *release_path; /* while a file is there, this host's jobs run free */
    bool reads_nics;          /* on a thread of their own; else only their speed, once */
    const char *nics;         /* as for nic_list_parse(), or NULL to find them */
    bool never_steers;        /* nor probes, whatever a scheduler says */
    bool is_private;          /* serve only this user's processes */
    struct log *log;          /* or NULL */
    int wake_fd;              /* agent_run() returns when this is readable */
};

struct agent;

bool agent_check_options(const struct agent_options *options, struct error *error);

/* Processes can connect as soon as this returns. */
struct agent *agent_create(const struct agent_options *options, struct error *error);

/* Opens every gate. */
void agent_destroy(struct agent *agent);

void agent_run(struct agent *agent);

/* Sends the latest counts, and waits up to half a lease for the scheduler to have them. */
void agent_flush(struct agent *agent);

/* For the child of a fork(): closes the sockets that processes reach the agent by. */
void agent_disown(const struct agent *agent);
