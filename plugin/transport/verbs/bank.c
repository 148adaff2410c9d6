#include "plugin/transport/verbs/bank.h"

#include <stdio.h>

void verbs_bank_clear(struct verbs_bank *bank)
{
    while (bank->count > 0)
        verbs_queue_pair_destroy(&bank->pairs[--bank->count]);
}

bool verbs_bank_replace(struct verbs_bank *bank, const struct verbs_endpoint *endpoint,
                        uint32_t number, uint32_t count)
{
    struct verbs_queue_setup setup = endpoint->queue_pair.setup;

    verbs_bank_clear(bank);
    *bank = (struct verbs_bank){.own = {.bank = number, .count = count}};
    snprintf(bank->fault.place, sizeof bank->fault.place, "%.200s, which stays on its path",
             endpoint->fault.place);
    setup.fault = &bank->fault;
    for (; bank->count < count; bank->count++) {
        struct verbs_queue_pair *pair = &bank->pairs[bank->count];

        if (!verbs_queue_pair_create(pair, &setup))
            return false;
        bank->own.addresses[bank->count] = verbs_endpoint_address(endpoint, pair);
    }
    return true;
}

/* Both ends give a new pair the ECE options that they agreed on for the first. */
static bool adopt_ece(struct verbs_bank *bank, const struct verbs_endpoint *endpoint,
                      struct verbs_queue_pair *pair)
{
    struct ibv_ece ece = endpoint->agreed_ece;

    if (!endpoint->has_adopted_ece || pair->state != IBV_QPS_INIT)
        return true;

    const int error_number = endpoint->port->ibv.set_ece(pair->handle, &ece);

    return error_number == 0 || verbs_fail(&bank->fault, "set ECE", error_number);
}

bool verbs_bank_connect(struct verbs_bank *bank, const struct verbs_endpoint *endpoint,
                        const struct verbs_bank_message *peer)
{
    for (uint32_t i = 0; i < bank->count; i++) {
        struct verbs_queue_pair *pair = &bank->pairs[i];

        if (!verbs_queue_pair_initialise(pair) || !adopt_ece(bank, endpoint, pair) ||
            !verbs_queue_pair_connect(pair, &bank->own.addresses[i], endpoint->gid_index,
                                      &peer->addresses[i]))
            return false;
    }
    return true;
}

bool verbs_bank_send(const struct verbs_endpoint *endpoint,
                     const struct verbs_bank_message *message, size_t *moved_bytes)
{
    return *moved_bytes == sizeof *message ||
           (!line_is_hung_up(&endpoint->line) &&
            line_send(&endpoint->line, message, sizeof *message, moved_bytes) == PROGRESS_DONE);
}

bool verbs_bank_receive(const struct verbs_endpoint *endpoint, struct verbs_bank_message *message,
                        size_t *moved_bytes)
{
    return *moved_bytes == sizeof *message ||
           (line_has_data(&endpoint->line) &&
            line_receive(&endpoint->line, message, sizeof *message, moved_bytes) == PROGRESS_DONE);
}
