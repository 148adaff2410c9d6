/*
 * A transfer, as the agent sees it: a member of one rank, with a peer in place of collectives. Its
 * counts, its order and its part of a limit are those of any member.
 */
#pragma once

#include "agent/member.h"

/* Zeroes the transfer where the slot holds no transfer. False where what it holds makes no sense.
 */
bool transfer_read(const struct page_slot *slot, struct member_transfer *transfer);

/* These do nothing for a member that is no transfer. */

void transfer_begin(struct member *member, const struct member_transfer *transfer, int64_t now_ns);

/* Adds how it stands to the outbox, if that is news or `is_snapshot` asks for it. */
void transfer_report(struct member *member, bool is_snapshot, struct outbox *outbox,
                     int64_t now_ns);

/* Lets the process start, if these orders, which are in force, were given in knowledge of it. */
void transfer_note_orders(const struct member *member, const struct orders *orders);
