/*
 * The agent without its sockets and clock: pages and orders go in, reports and gates come out.
 * One thread may use a host.
 */
#pragma once

#include "agent/process.h"
#include "model/counters/batcher.h"

/* While there are leases or running collectives: a lease survives two lost or late renewals. */
#define HOST_RENEWAL_NS (GATE_LEASE_NS / 4)

/* While counters are moving. Small collectives do not wake the agent, so it looks. */
#define HOST_SWEEP_NS (100 * MILLISECOND_NS)

/* Otherwise, so that the scheduler and the agent each know that the other is there. */
#define HOST_HEARTBEAT_NS (500 * MILLISECOND_NS)

/* With no job, or none that has sent for a while, nothing but the age of figures depends on it. */
#define HOST_IDLE_AFTER_NS (5 * SECOND_NS)
#define HOST_IDLE_HEARTBEAT_NS (2 * SECOND_NS)

struct host;

struct host *host_create(const char *name);

/* The caller starts it, if the host is to steer, and gives it the answers to its probes. */
struct tracker *host_tracker(const struct host *host);

/* Copies them. Until then it lists none. */
void host_list_nics(struct host *host, const struct host_nics *nics);

/* Its processes must have been detached. */
void host_destroy(struct host *host);

/*
 * Borrows the page, and owns the process, until host_detach(). NULL stands for a page that could
 * not be mapped, which is counted as garbage.
 */
struct process *host_attach(struct host *host, struct page *page, const char *tenant,
                            int64_t now_ns, struct error *error);
void host_detach(struct host *host, struct process *process, int64_t now_ns);

/* The process has rung. */
void host_look(struct host *host, struct process *process, int64_t now_ns);

void host_take_readings(struct host *host, const struct nic_readings *readings);

/* Whether the scheduler has asked for fresh readings since the last call. */
bool host_claim_request(struct host *host);

/* While a host is released its gates stay open, and the scheduler is told. */
void host_release(struct host *host, bool is_released);

/* Begins talking to a scheduler. Orders of any other session are void from now on. */
void host_begin_session(struct host *host, uint64_t session);

/* The agent has not run for a while. A full snapshot tells the scheduler that it has missed much.
 */
void host_note_stall(struct host *host);

/* Call at tracker_deadline_ns(), and before each look at the deadline below. */
void host_serve(struct host *host, int64_t now_ns);

/* When the next report is due. It is in the past whenever there is news. */
int64_t host_deadline_ns(const struct host *host);

/* Whether the next report should ask for an answer, if the last came so long ago. */
bool host_wants_answer(const struct host *host, int64_t silence_ns);

/* Makes the next report, which is valid until host_reported() says whether it was sent. */
void host_report(struct host *host, struct report *report, int64_t now_ns);
void host_reported(struct host *host, bool was_sent);

/* Of the settings that it keeps, if those are all jobs'; else 0. */
uint64_t host_settings_digest(const struct host *host);

/* Makes a report for a standby: a full snapshot of those settings, or else just their digest. */
void host_report_settings(const struct host *host, bool is_snapshot, struct report *report,
                          int64_t now_ns);

/* Keeps the settings that a standby has answered with, and tells the scheduler. */
void host_pass_on_settings(struct host *host, const struct orders *orders);

/* False if the orders are for another session, or older than those in force. */
bool host_obey(struct host *host, const struct orders *orders);
