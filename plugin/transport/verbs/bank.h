/*
 * Queue pairs that carry a connection's data once it has moved. A RoCE pair takes its UDP source
 * port from its flow label, which standard verbs cannot change, so a move makes new pairs at both
 * ends. The ends agree on them over the line. Each keeps two banks, and a move replaces the one
 * that is not in use. Offers stay on the connection's first pair.
 */
#pragma once

#include "common/base/five_tuple.h"
#include "plugin/transport/verbs/endpoint.h"

/* The sender's request, and then the receiver's answer, which has no pairs if it declines. */
struct verbs_bank_message {
    uint32_t bank;
    uint32_t count;
    struct verbs_address addresses[MAX_SPLIT];
};

/* A zeroed one is empty. */
struct verbs_bank {
    struct fault fault; /* of its making, which ends only the move */
    uint32_t count;
    struct verbs_queue_pair pairs[MAX_SPLIT];
    struct verbs_bank_message own;
};

/* Destroys its pairs, which must be idle, and makes so many like the endpoint's. */
bool verbs_bank_replace(struct verbs_bank *bank, const struct verbs_endpoint *endpoint,
                        uint32_t number, uint32_t count);

/* Call it until it succeeds, or the bank has a fault. */
bool verbs_bank_connect(struct verbs_bank *bank, const struct verbs_endpoint *endpoint,
                        const struct verbs_bank_message *peer);

void verbs_bank_clear(struct verbs_bank *bank);

/* Each continues from `*moved_bytes`. A line that has ended is left for the endpoint to find. */
bool verbs_bank_send(const struct verbs_endpoint *endpoint,
                     const struct verbs_bank_message *message, size_t *moved_bytes);
bool verbs_bank_receive(const struct verbs_endpoint *endpoint, struct verbs_bank_message *message,
                        size_t *moved_bytes);
