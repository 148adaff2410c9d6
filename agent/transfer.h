/* A bulk transfer, as the agent sees it: what its slot says, and what has been reported of it. */
#pragma once

#include "common/gate/page.h"
#include "common/wire/message.h"

struct member_transfer {
    char peer[NAME_BYTES];
    bool is_write;
    bool is_stalled;      /* as last reported */
    int64_t deadline_ns;  /* 0 for none */
    int64_t announced_ns; /* when it was first reported; 0 before that */
    int64_t told_ns;      /* when it was last reported */
};

/* False where what the slot holds makes no sense. */
bool transfer_read(const struct page_slot *slot, struct member_transfer *transfer);

/* Whether how it stands is news. */
bool transfer_is_due(const struct member_transfer *transfer, bool is_stalled, int64_t now_ns);

/* Says how it stands, and notes that it has been said. */
struct report_transfer transfer_report(struct member_transfer *transfer, uint64_t member,
                                       const struct page_slot *slot, bool is_stalled,
                                       int64_t now_ns);

/* Whether the scheduler knew of the transfer when it gave these orders. */
bool transfer_is_answered(const struct member_transfer *transfer, const struct orders *orders);
