/*
 * The process's link to its host's agent: one shared page and one doorbell (common/gate).
 *
 * The client has no thread and never waits for the agent. It looks for an agent, and notices that
 * one has gone, only when it is called at the start of a collective. A new agent is handed the same
 * page. The page lasts as long as the process, and a forked child is cut off from it. Any thread
 * may call.
 */
#pragma once

#include "common/gate/page.h"

/*
 * Creates the page and looks for the agent, on the first call. `kind` and `id` name the job if
 * nothing else does. NULL where the process must run uncoordinated, which has been warned of.
 */
struct page *client_start(const char *kind, uint64_t id);

/* What client_start() gave, or NULL if it has not been called. */
struct page *client_page(void);

/* NULL when every slot is in use. */
struct page_slot *client_open_slot(uint64_t communicator, uint32_t rank, uint32_t size,
                                   uint32_t gpu);
struct page_slot *client_open_transfer(uint64_t id, const struct page_transfer *transfer);
void client_close_slot(struct page_slot *slot);

/* The size below which a collective is neither reported nor held. */
uint64_t client_small_bytes(const struct page *page);

/* The same for a ring or a tree, whose bytes the ranks of a host share out over its NICs. */
uint64_t client_small_ring_bytes(const struct page *page, const struct page_slot *slot);

/*
 * Whether an agent is believed to listen. About twice a second, a call checks that, and looks for
 * a new agent if need be; other calls make no system call.
 */
bool client_check_agent(int64_t now_ns);

/* Tells the agent to look at the page. */
void client_ring(void);

/* To be called after raising a counter: rings if the agent has stopped watching the counters. */
static inline void client_ring_if_asleep(struct page *page)
{
    if (load_relaxed(&page->agent_asleep) && fetch_and_store(&page->agent_asleep, 0))
        client_ring();
}
