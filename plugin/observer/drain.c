#include "plugin/observer/drain.h"

#include "plugin/client/client.h"
#include "plugin/observer/communicator.h"

#include <stdlib.h>

/* A hold of longer ago has no bearing, and a collective whose peer has died gets no more time. */
#define MAX_DRAIN_NS SECOND_NS

/* Nothing says when untracked sends have ended. This empties NCCL's buffers at 300 Mbit/s. */
#define UNTRACKED_DRAIN_NS (250 * MILLISECOND_NS)

#define POLL_NS (2 * MILLISECOND_NS)

static bool has_begun;
static int64_t held_ns;
static int64_t untracked_held_ns;

void drain_note_hold(int64_t until_ns, bool is_tracked)
{
    store_relaxed(&held_ns, until_ns);
    if (!is_tracked)
        store_relaxed(&untracked_held_ns, until_ns);
}

bool drain_has_begun(void)
{
    return load_relaxed(&has_begun);
}

static bool has_active_collectives(void)
{
    for (unsigned index = 0; index < COMMUNICATORS; index++) {
        const struct communicator *communicator = communicator_at(index);

        if (communicator && load_relaxed(&communicator->active.open_count) > 0)
            return true;
    }
    return false;
}

static void drain(void)
{
    const int64_t now_ns = clock_now_ns();
    const int64_t tracked_ns = clock_earlier(load_relaxed(&held_ns), now_ns);
    const int64_t untracked_ns = clock_earlier(load_relaxed(&untracked_held_ns), now_ns);

    store_relaxed(&has_begun, true);
    /* A forked child has no page, and no proxy. */
    if (!client_page())
        return;
    while (has_active_collectives() && clock_now_ns() < tracked_ns + MAX_DRAIN_NS)
        clock_sleep_until(clock_now_ns() + POLL_NS);
    clock_sleep_until(untracked_ns + UNTRACKED_DRAIN_NS);
}

void drain_prepare(void)
{
    static bool is_prepared;

    if (!fetch_and_store(&is_prepared, true))
        atexit(drain);
}
