/*
 * A training process, as the agent sees it: the reading of its page.
 *
 * The process can write anything there at any time. Each value is read once and checked, and what
 * makes no sense is skipped and counted, so that it reaches neither the scheduler nor another job.
 */
#pragma once

#include "agent/host_nics.h"
#include "agent/member.h"
#include "agent/page_connections.h"
#include "agent/worker.h"
#include "common/base/map.h"

/* What the readers of all pages on a host share. Set the capacities of `shares`, and zero the rest.
 */
struct membership {
    struct map members;       /* by struct member_key; the host removes those that have no ranks */
    struct fair_table shares; /* counts each tenant's members */
    uint64_t last_member_id;
    uint64_t last_worker_id;
    struct host_nics nics;
    struct outbox outbox;
    struct tracker *tracker;
    uint64_t garbage;
    struct sends scratch;
};

/* So that one tenant cannot take all the room that the scheduler has for a host. */
#define MAX_MEMBERS_OF_A_TENANT 2048

/* Destroys a member that has no ranks. */
void membership_remove(struct membership *membership, struct member *member);

struct process {
    struct page *page;
    struct member_key key; /* less the stream's id */
    struct rank *ranks[PAGE_SLOTS];
    bool is_spoiled[PAGE_SLOTS]; /* counted as garbage already */
    uint32_t slot_count;
    struct page_connections connections;
    struct workers workers;
    bool has_ended;                   /* else it is detached for a reason of the agent's */
    int64_t untracked_sends_until_ns; /* until then it counts as making such sends */
};

/* Borrows the page. */
struct process *process_create(struct page *page, const char *tenant, struct error *error);

/* Reads the page a last time, opens its gates and takes its ranks out of their members. */
void process_destroy(struct process *process, struct membership *membership, int64_t now_ns);

void process_read(struct process *process, struct membership *membership, int64_t now_ns);

/* What its running collectives are to send in all. */
double process_planned_bytes(const struct process *process);
