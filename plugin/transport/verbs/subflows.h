/* The queue pairs that take a sender's messages in rotation, and the sender's side of a move
 * (bank.h).
 */
#pragma once

#include "plugin/steering/steered.h"
#include "plugin/transport/verbs/bank.h"

/* In place of a bank's number: the connection's first pair. */
#define FIRST_PAIR 2

/* The owner sets the first three, and zeroes the rest. */
struct verbs_subflows {
    struct verbs_endpoint *endpoint;
    uint32_t used; /* FIRST_PAIR at first */
    uint16_t first_port;

    uint32_t next;
    uint32_t latest;
    struct verbs_bank banks[2];
    struct send_meter meters[FIRST_PAIR + 1][MAX_SPLIT];

    bool has_asked;
    size_t asked_bytes;
    size_t answer_bytes;
    struct verbs_bank_message answer;
};

extern const struct steered_calls verbs_subflows_calls;

/* The pair for the next send, and its meter, which must be told of each send on it. */
struct ibv_qp *verbs_subflows_choose(struct verbs_subflows *subflows, struct send_meter **meter);

void verbs_subflows_close(struct verbs_subflows *subflows);
