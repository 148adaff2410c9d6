/* The public API (include/tactus/client.h), on the client and throttle that the plugin uses. */
#include "plugin/client/client.h"
#include "plugin/client/throttle.h"
#include "plugin/nccl/logger.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <tactus/client.h>
#include <unistd.h>

/* A piece cannot be held once it is allowed. This one still takes under a lease at 100 Mbit/s. */
#define LARGEST_PIECE_BYTES ((size_t)1 << 20)

/* Under an order, a piece is what the rate moves in this time, or a page if that is more. */
#define PIECE_NS (2 * MILLISECOND_NS)
#define SMALLEST_PIECE_BYTES ((size_t)4096)

/* How often a new transfer looks for its first orders: a fraction of their round trip. */
#define ANSWER_RECHECK_NS (100 * MICROSECOND_NS)

struct tactus_transfer {
    struct throttle throttle;
    uint32_t generation;  /* of its slot */
    int64_t answer_by_ns; /* until when it waits for its first orders; 0 once it has stopped */
};

static const struct throttle_send standing = {THROTTLE_ORDERED, GATE_NO_COLLECTIVE};

/* The last wait for first orders was in vain, so transfers skip it until one is answered. */
static bool is_scheduler_silent;

void tactus_on_warning(void (*handler)(const char *text))
{
    logger_set(logger_for_warnings(handler));
}

/* It must differ from those of the job's other transfers and communicators, on every host. */
static uint64_t make_id(int64_t now_ns)
{
    uint64_t id;

    if (getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id)
        return id;
    return (uint64_t)now_ns ^ (uint64_t)getpid() << 42;
}

static struct tactus_transfer *announce(const struct page_transfer *description, int64_t now_ns)
{
    const uint64_t id = make_id(now_ns);
    struct page *page = client_start("transfer", id);

    if (!page)
        return NULL;

    const bool has_agent = client_check_agent(now_ns);
    struct tactus_transfer *transfer = malloc(sizeof *transfer);
    struct page_slot *slot = transfer ? client_open_transfer(id, description) : NULL;

    if (!slot) {
        logger_warn("no room for another transfer; one with %s runs uncoordinated",
                    description->peer);
        free(transfer);
        return NULL;
    }
    *transfer = (struct tactus_transfer){.throttle = {.page = page, .slot = slot},
                                         .generation = load_relaxed(&slot->generation)};
    if (has_agent && !load_relaxed(&is_scheduler_silent))
        transfer->answer_by_ns = clock_now_ns() + GATE_LEASE_NS;
    return transfer;
}

struct tactus_transfer *tactus_transfer_begin(const char *peer, enum tactus_direction direction,
                                              uint64_t size_bytes, int64_t within_ns)
{
    const int64_t now_ns = clock_now_ns();
    const bool has_deadline = within_ns != 0 && within_ns < NEVER_NS - now_ns;
    struct page_transfer description = {
        .size_bytes = size_bytes,
        .deadline_ns = has_deadline ? now_ns + clock_later(within_ns, 0) : 0,
        .is_write = direction == TACTUS_WRITE,
    };

    if (!peer || !name_is_valid(peer)) {
        logger_warn("a transfer names no valid peer, and runs uncoordinated");
        return NULL;
    }
    name_copy(description.peer, peer);
    return announce(&description, now_ns);
}

void tactus_transfer_resize(struct tactus_transfer *transfer, uint64_t size_bytes)
{
    if (transfer)
        store_relaxed(&transfer->throttle.slot->transfer.size_bytes, size_bytes);
}

static bool is_answered(const struct tactus_transfer *transfer)
{
    /* Pairs with the agent's release, which follows its writing of the gates. */
    return load_acquire(&transfer->throttle.slot->answered_generation) == transfer->generation;
}

/*
 * A collective sends first and slows down on order. A transfer can spare the round trip, in which
 * it would otherwise move megabytes past a limit or into a collective's turn.
 */
static bool awaits_answer(struct tactus_transfer *transfer, int64_t now_ns)
{
    const int64_t answer_by_ns = load_relaxed(&transfer->answer_by_ns);

    if (answer_by_ns == 0 || is_answered(transfer))
        return false;
    if (now_ns < answer_by_ns)
        return true;
    store_relaxed(&transfer->answer_by_ns, 0);
    store_relaxed(&is_scheduler_silent, true);
    return false;
}

/* Whole pages, so that reads and writes stay aligned. */
static size_t piece_bytes(struct gate *gate, size_t max_bytes, int64_t now_ns)
{
    const uint64_t rate_bps = gate_rate_bps(gate, standing.collective, now_ns);
    const double bytes = (double)rate_bps / 8 * clock_seconds(PIECE_NS) + SMALLEST_PIECE_BYTES;

    if (rate_bps == GATE_FREE || bytes >= (double)max_bytes)
        return max_bytes;
    return (size_t)bytes / SMALLEST_PIECE_BYTES * SMALLEST_PIECE_BYTES;
}

/* 0 if bytes may move now; otherwise the time to ask again. */
static int64_t ask(struct tactus_transfer *transfer, int64_t now_ns)
{
    const int saved_errno = errno;

    client_check_agent(now_ns);
    errno = saved_errno;
    if (awaits_answer(transfer, now_ns))
        return now_ns + ANSWER_RECHECK_NS;
    return throttle_ask(&transfer->throttle, standing);
}

size_t tactus_transfer_poll(struct tactus_transfer *transfer, size_t wanted_bytes, int64_t *wait_ns)
{
    *wait_ns = 0;
    if (!transfer || wanted_bytes == 0)
        return wanted_bytes;

    const int64_t now_ns = clock_now_ns();
    const int64_t again_ns = ask(transfer, now_ns);
    size_t bytes = wanted_bytes < LARGEST_PIECE_BYTES ? wanted_bytes : LARGEST_PIECE_BYTES;

    if (again_ns != 0) {
        *wait_ns = again_ns - now_ns;
        return 0;
    }
    bytes = piece_bytes(&transfer->throttle.page->limit, bytes, now_ns);
    return piece_bytes(&transfer->throttle.slot->gate, bytes, now_ns);
}

size_t tactus_transfer_pace(struct tactus_transfer *transfer, size_t wanted_bytes)
{
    for (;;) {
        int64_t wait_ns;
        const size_t bytes = tactus_transfer_poll(transfer, wanted_bytes, &wait_ns);

        if (wait_ns == 0)
            return bytes;
        clock_sleep_until(clock_now_ns() + wait_ns);
    }
}

void tactus_transfer_moved(struct tactus_transfer *transfer, size_t bytes)
{
    if (!transfer)
        return;
    throttle_charge(&transfer->throttle, standing, bytes);
    client_ring_if_asleep(transfer->throttle.page);
}

void tactus_transfer_finish(struct tactus_transfer *transfer)
{
    const int saved_errno = errno;

    if (!transfer)
        return;
    if (is_answered(transfer))
        store_relaxed(&is_scheduler_silent, false);
    client_close_slot(transfer->throttle.slot);
    free(transfer);
    errno = saved_errno;
}
