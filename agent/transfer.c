#include "agent/transfer.h"

/* Beyond any deadline, and small enough for a message. */
#define MAX_DEADLINE_NS (INT64_MAX / 8)

bool transfer_read(const struct page_slot *slot, struct member_transfer *transfer)
{
    const struct page_transfer *shared = &slot->transfer;

    *transfer = (struct member_transfer){0};

    memcpy(transfer->peer, shared->peer, sizeof transfer->peer);
    transfer->is_write = load_relaxed(&shared->is_write) != 0;
    transfer->deadline_ns = clock_earlier(load_relaxed(&shared->deadline_ns), MAX_DEADLINE_NS);
    return name_is_valid(transfer->peer) && transfer->deadline_ns >= 0;
}

bool transfer_is_due(const struct member_transfer *transfer, bool is_stalled, int64_t now_ns)
{
    return transfer->announced_ns == 0 || is_stalled != transfer->is_stalled ||
           (!is_stalled && now_ns - transfer->told_ns >= REPORT_PROGRESS_NS);
}

struct report_transfer transfer_report(struct member_transfer *transfer, uint64_t member,
                                       const struct page_slot *slot, bool is_stalled,
                                       int64_t now_ns)
{
    if (transfer->announced_ns == 0)
        transfer->announced_ns = now_ns;
    transfer->is_stalled = is_stalled;
    transfer->told_ns = now_ns;
    return (struct report_transfer){
        .member = member,
        .peer = transfer->peer,
        .is_write = transfer->is_write,
        .is_stalled = is_stalled,
        .size_bytes = load_relaxed(&slot->transfer.size_bytes),
        .has_deadline = transfer->deadline_ns != 0,
        .left_ns = clock_later(transfer->deadline_ns - now_ns, 0),
    };
}

bool transfer_is_answered(const struct member_transfer *transfer, const struct orders *orders)
{
    return transfer->announced_ns != 0 && orders->stamp_ns >= transfer->announced_ns &&
           !orders->wants_snapshot;
}
