/* Keeps the tracker in step with the connections of one page. A zeroed one has read none. */
#pragma once

#include "agent/host_nics.h"
#include "agent/paths/tracker.h"

struct page_connections {
    uint32_t changes; /* the page's, as last read */
    struct followed_entry {
        struct tracked_connection *tracked; /* or NULL */
        uint32_t sequence;                  /* as last read without one */
    } * entries;
    size_t capacity;
};

void page_connections_read(struct page_connections *connections, struct page *page,
                           const struct host_nics *nics, struct tracker *tracker);

/* The tracker's number for the part of a PAGE_SEND's connection on that NIC of the page; or 0. */
uint64_t page_connections_find(const struct page_connections *connections, uint64_t entry,
                               uint32_t nic);

void page_connections_clear(struct page_connections *connections, struct tracker *tracker);
