/*
 * A small cluster in a sandbox: two schedulers, an agent on each host, and a scenario's jobs on the
 * testbed's links. Whatever goes wrong ends the process, and with it the sandbox.
 */
#pragma once

#include "common/base/clock.h"
#include "testbed/child.h"
#include "testbed/network.h"
#include "testbed/process_group.h"
#include "testbed/standin/job.h"
#include "tests/chaos/lan.h"

#include <limits.h>

#define SITE_PORT 7400
#define SITE_MAX_JOBS 8

/* Daemons are numbered as the stations of the control network. */
enum {
    SITE_PRIMARY,
    SITE_STANDBY,
    SITE_FIRST_AGENT,
};

struct site_daemon {
    char name[2 * NAME_BYTES];
    uint32_t node;          /* of an agent, in the layout */
    struct program program; /* its log stays open while it is down */
};

struct site_job {
    const struct scenario_job *script;
    struct rank_options options;
    struct training training;
    struct standin_job *standin; /* NULL while the job is not running */
    struct process_group ranks;
    bool is_faulted; /* a rank is dead or frozen, so it may fail or stand still */
};

struct site_path {
    char text[PATH_MAX];
};

/* Set the members above `network`, and zero the rest. */
struct site {
    const struct scenario *scenario;
    const char *scenario_path;
    const struct layout *layout;
    const char *disk; /* an empty folder, for the primary's recording and settings */
    bool is_checked;  /* otherwise its schedulers are unchecked.c */
    uint64_t seed;
    int64_t timeout_ns; /* the timeout of every wait */

    struct network network;
    struct lan lan;
    struct site_daemon daemons[LAN_MAX_STATIONS];
    struct site_job jobs[SITE_MAX_JOBS];
    const char *fault;   /* the latest, for messages */
    int64_t failover_ns; /* how long the standby took, where that fault waited for it */
};

/* Says why, and what the daemons last logged. */
_Noreturn void site_fail(const struct site *site, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void site_require(const struct site *site, bool has_succeeded, const struct error *error);

/* Sleeps briefly. Fails on a wrong result, and on any process that has ended unasked. */
void site_nap(struct site *site);
void site_pause(struct site *site, int64_t span_ns);

/* Polls until the condition holds, or fails with that message at the timeout. */
#define SITE_AWAIT(site, condition, ...)                                            \
    for (const int64_t end_ns_ = clock_now_ns() + (site)->timeout_ns; !(condition); \
         site_nap(site))                                                            \
        if (clock_now_ns() > end_ns_)                                               \
    site_fail(site, __VA_ARGS__)

void site_open(struct site *site);

/* Ends every job and daemon in good order. */
void site_close(struct site *site);

void site_start_daemon(struct site *site, uint32_t number);

/* Waits until the daemon has started. */
void site_await_daemon(struct site *site, uint32_t number);

/* After any signal but SIGKILL, it has to end well: a sanitizer looks for leaks then. */
void site_end_daemon(struct site *site, uint32_t number, int signal);

void site_start_job(struct site *site, size_t index);
void site_finish_job(struct site *site, size_t index);
void site_kill_job(struct site *site, size_t index);

/* The number of that rank's agent. */
uint32_t site_agent_of(const struct site *site, size_t job, uint32_t rank);

void site_run_tactus(const struct site *site, const char *command, const char *operand);

struct site_path site_keys(void);
struct site_path site_endpoint(uint32_t scheduler);
struct site_path site_file(const struct site *site, const char *name);
