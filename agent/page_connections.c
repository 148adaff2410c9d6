#include "agent/page_connections.h"

#include <stdlib.h>

/* As many as NCCL fuses. It also ends a chain of parts that a process has made into a loop. */
#define MAX_PARTS 8

static void read_entry(struct followed_entry *followed, struct page *page, size_t index,
                       const struct host_nics *nics, struct tracker *tracker)
{
    struct connection_entry *entry = &page->connections[index];
    struct connection_state state;
    char nic[NAME_BYTES];

    if (followed->tracked && !tracker_read(tracker, followed->tracked)) {
        tracker_close(tracker, followed->tracked);
        *followed = (struct followed_entry){0};
    }
    if (followed->tracked || !connection_entry_read_state(entry, &followed->sequence, &state) ||
        state.generation == 0 || state.nic >= PAGE_NICS)
        return;
    host_nics_name_of_page(nics, page, state.nic, nic);
    followed->tracked = tracker_open(tracker, entry, &state, nic);
}

void page_connections_read(struct page_connections *connections, struct page *page,
                           const struct host_nics *nics, struct tracker *tracker)
{
    /* Orders the entries, and the NICs that they name, before our reading them. */
    const uint32_t changes = load_acquire(&page->connection_changes);
    const uint32_t claimed = load_relaxed(&page->connection_count);
    const size_t count = claimed < PAGE_CONNECTIONS ? claimed : PAGE_CONNECTIONS;

    if (changes == connections->changes ||
        !ARRAY_RESERVE(connections->entries, connections->capacity, count))
        return;
    connections->changes = changes;
    for (size_t i = 0; i < count; i++)
        read_entry(&connections->entries[i], page, i, nics, tracker);
}

uint64_t page_connections_find(const struct page_connections *connections, uint64_t entry,
                               uint32_t nic)
{
    for (int i = 0; i < MAX_PARTS && entry > 0 && entry <= connections->capacity; i++) {
        const struct tracked_connection *tracked = connections->entries[entry - 1].tracked;

        if (!tracked)
            break;
        if (tracker_state(tracked)->nic == nic)
            return tracker_id(tracked);
        entry = tracker_state(tracked)->next_part;
    }
    return 0;
}

void page_connections_clear(struct page_connections *connections, struct tracker *tracker)
{
    for (size_t i = 0; i < connections->capacity; i++) {
        if (connections->entries[i].tracked)
            tracker_close(tracker, connections->entries[i].tracked);
    }
    free(connections->entries);
}
