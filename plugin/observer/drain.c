#include "plugin/observer/drain.h"

#include "plugin/client/client.h"
#include "plugin/observer/communicator.h"

#include <stdlib.h>

/* The wait after the last hold. It is bounded because a dead peer never lets a collective end. */
#define MAX_DRAIN_NS SECOND_NS

/* Nothing says when untracked sends have ended. This empties NCCL's buffers at 300 Mbit/s. */
#define UNTRACKED_DRAIN_NS (250 * MILLISECOND_NS)

/* The wait for paced peers to catch up. A peer that has died costs all of it. */
#define MAX_CATCH_UP_NS (20 * SECOND_NS)

#define POLL_NS (2 * MILLISECOND_NS)

static bool has_begun;
static bool was_paced;
static int64_t held_ns;
static int64_t untracked_held_ns;

void drain_note_pacing(void)
{
    store_relaxed(&was_paced, true);
}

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

static bool is_active(const struct active_set *set)
{
    return load_relaxed(&set->open_count) > 0;
}

/* A program that leaves a kernel running has given its collective up, so that does not count. */
static bool has_outlived_its_kernels(const struct active_set *set)
{
    return is_active(set) && !active_blocks_gpu(set);
}

static void wait_while_any(bool (*is_unfinished)(const struct active_set *), int64_t deadline_ns)
{
    for (unsigned index = 0; index < COMMUNICATORS; index++) {
        const struct communicator *communicator = communicator_at(index);

        while (communicator && is_unfinished(&communicator->active) && clock_now_ns() < deadline_ns)
            clock_sleep_until(clock_now_ns() + POLL_NS);
    }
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
    wait_while_any(is_active, tracked_ns + MAX_DRAIN_NS);
    if (load_relaxed(&was_paced))
        wait_while_any(has_outlived_its_kernels, now_ns + MAX_CATCH_UP_NS);
    clock_sleep_until(untracked_ns + UNTRACKED_DRAIN_NS);
}

void drain_prepare(void)
{
    static bool is_prepared;

    if (!fetch_and_store(&is_prepared, true))
        atexit(drain);
}
