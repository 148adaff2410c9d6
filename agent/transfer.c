#include "agent/transfer.h"

/* Beyond any deadline, and small enough for a message. */
#define LATEST_DEADLINE_NS (INT64_MAX / 8)

bool transfer_read(const struct page_slot *slot, struct member_transfer *transfer)
{
    const struct page_transfer *shared = &slot->transfer;

    *transfer = (struct member_transfer){0};
    if (!load_relaxed(&slot->is_transfer))
        return true;
    memcpy(transfer->peer, shared->peer, sizeof transfer->peer);
    transfer->is_write = load_relaxed(&shared->is_write) != 0;
    transfer->deadline_ns = clock_earlier(load_relaxed(&shared->deadline_ns), LATEST_DEADLINE_NS);
    return name_is_valid(transfer->peer) && transfer->deadline_ns >= 0;
}

void transfer_begin(struct member *member, const struct member_transfer *transfer, int64_t now_ns)
{
    if (!*transfer->peer)
        return;
    member->transfer = *transfer;
    member->moved_ns = now_ns;
}

void transfer_report(struct member *member, bool is_snapshot, struct outbox *outbox, int64_t now_ns)
{
    struct member_transfer *transfer = &member->transfer;

    if (!*transfer->peer || !member->ranks)
        return;

    const bool is_stalled = now_ns - member->moved_ns > MEMBER_STALL_NS;
    const bool is_due = !is_stalled && now_ns - member->told_ns >= REPORT_PROGRESS_NS;

    if (transfer->announced_ns == 0)
        transfer->announced_ns = now_ns;
    else if (!is_snapshot && !is_due && is_stalled == transfer->is_stalled)
        return;
    transfer->is_stalled = is_stalled;
    member->told_ns = now_ns;
    outbox_add_transfer(outbox,
                        &(struct report_transfer){
                            .member = member->id,
                            .peer = transfer->peer,
                            .is_write = transfer->is_write,
                            .is_stalled = is_stalled,
                            .size_bytes = load_relaxed(&member->ranks->slot->transfer.size_bytes),
                            .has_deadline = transfer->deadline_ns != 0,
                            .left_ns = clock_later(transfer->deadline_ns - now_ns, 0),
                        });
}

void transfer_note_orders(const struct member *member, const struct orders *orders)
{
    const int64_t announced_ns = member->transfer.announced_ns;

    if (announced_ns == 0 || orders->stamp_ns < announced_ns || orders->wants_snapshot)
        return;
    /* Orders the gates before the process's first look at them. */
    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        store_release(&rank->slot->answered_generation, rank->generation);
}
