#include "agent/errand.h"

/* Beyond any deadline, and small enough for a message. */
#define LATEST_DEADLINE_NS (INT64_MAX / 8)

bool errand_read(const struct page_slot *slot, struct errand *errand)
{
    const struct page_transfer *shared = &slot->transfer;

    *errand = (struct errand){0};
    if (!load_relaxed(&slot->is_transfer))
        return true;
    memcpy(errand->peer, shared->peer, sizeof errand->peer);
    errand->is_write = load_relaxed(&shared->is_write) != 0;
    errand->deadline_ns = clock_earlier(load_relaxed(&shared->deadline_ns), LATEST_DEADLINE_NS);
    return name_is_valid(errand->peer) && errand->deadline_ns >= 0;
}

void errand_begin(struct member *member, const struct errand *errand, int64_t now_ns)
{
    if (!*errand->peer)
        return;
    member->errand = *errand;
    member->moved_ns = now_ns;
}

void errand_report(struct member *member, bool whole, struct outbox *outbox, int64_t now_ns)
{
    struct errand *errand = &member->errand;

    if (!*errand->peer || !member->ranks)
        return;

    const bool is_stalled = now_ns - member->moved_ns > MEMBER_STALL_NS;
    const bool is_due = !is_stalled && now_ns - member->told_ns >= REPORT_PROGRESS_NS;

    if (errand->announced_ns == 0)
        errand->announced_ns = now_ns;
    else if (!whole && !is_due && is_stalled == errand->is_stalled)
        return;
    errand->is_stalled = is_stalled;
    member->told_ns = now_ns;
    outbox_add_transfer(outbox,
                        &(struct report_transfer){
                            .member = member->id,
                            .peer = errand->peer,
                            .is_write = errand->is_write,
                            .is_stalled = is_stalled,
                            .size_bytes = load_relaxed(&member->ranks->slot->transfer.size_bytes),
                            .has_deadline = errand->deadline_ns != 0,
                            .left_ns = clock_later(errand->deadline_ns - now_ns, 0),
                        });
}

void errand_note_orders(const struct member *member, const struct orders *orders)
{
    const int64_t announced_ns = member->errand.announced_ns;

    if (announced_ns == 0 || orders->stamp_ns < announced_ns || orders->wants_whole)
        return;
    /* Orders the gates before the process's first look at them. */
    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        store_release(&rank->slot->answered_generation, rank->generation);
}
