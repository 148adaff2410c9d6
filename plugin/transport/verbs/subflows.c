#include "plugin/transport/verbs/subflows.h"

static uint32_t count_used(const struct verbs_subflows *subflows)
{
    return subflows->used == FIRST_PAIR ? 1 : subflows->banks[subflows->used].count;
}

struct ibv_qp *verbs_subflows_choose(struct verbs_subflows *subflows, struct send_meter **meter)
{
    subflows->latest = subflows->latest + 1 < count_used(subflows) ? subflows->latest + 1 : 0;
    *meter = &subflows->meters[subflows->used][subflows->latest];
    return subflows->used == FIRST_PAIR
               ? subflows->endpoint->queue_pair.handle
               : subflows->banks[subflows->used].pairs[subflows->latest].handle;
}

void verbs_subflows_close(struct verbs_subflows *subflows)
{
    verbs_bank_clear(&subflows->banks[0]);
    verbs_bank_clear(&subflows->banks[1]);
}

static bool is_idle(const struct send_meter meters[MAX_SPLIT])
{
    for (size_t i = 0; i < MAX_SPLIT; i++) {
        if (meters[i].open_sends > 0)
            return false;
    }
    return true;
}

static bool ask(struct verbs_subflows *subflows, const struct subflow_ports *ports)
{
    struct verbs_bank *bank = &subflows->banks[subflows->next];

    if (!verbs_bank_replace(bank, subflows->endpoint, subflows->next, ports->count))
        return false;
    for (size_t i = 0; i < ports->count; i++)
        bank->pairs[i].source_port = ports->ports[i];
    subflows->has_asked = true;
    subflows->asked_bytes = subflows->answer_bytes = 0;
    return true;
}

static enum readiness prepare(void *context, const struct subflow_ports *ports, bool is_new)
{
    struct verbs_subflows *subflows = context;
    struct verbs_endpoint *endpoint = subflows->endpoint;

    if (is_new) {
        const bool goes_back = ports->count == 1 && ports->ports[0] == subflows->first_port;

        subflows->next = goes_back ? FIRST_PAIR : subflows->used == 0;
        subflows->has_asked = false;
    }
    if (subflows->next == FIRST_PAIR)
        return READINESS_READY;
    if (endpoint->line_state != VERBS_LINE_OPEN)
        return READINESS_FAILED;
    if (!subflows->has_asked && !is_idle(subflows->meters[subflows->next]))
        return READINESS_WAITING;
    if (!subflows->has_asked && !ask(subflows, ports))
        return READINESS_FAILED;

    struct verbs_bank *bank = &subflows->banks[subflows->next];

    if (!verbs_bank_send(endpoint, &bank->own, &subflows->asked_bytes) ||
        !verbs_bank_receive(endpoint, &subflows->answer, &subflows->answer_bytes))
        return READINESS_WAITING;
    if (subflows->answer.count != bank->count)
        return READINESS_FAILED;
    if (verbs_bank_connect(bank, endpoint, &subflows->answer))
        return READINESS_READY;
    return bank->fault.result ? READINESS_FAILED : READINESS_WAITING;
}

/* The receiver knows each message by its label, so those still on the old pairs may come later. */
static bool commit(void *context)
{
    struct verbs_subflows *subflows = context;

    subflows->used = subflows->next;
    return true;
}

static void measure(void *context, struct subflow_meter *meters)
{
    const struct verbs_subflows *subflows = context;

    for (uint32_t i = 0; i < count_used(subflows); i++)
        meters[i] = send_meter_read(&subflows->meters[subflows->used][i]);
}

const struct steered_calls verbs_subflows_calls = {prepare, commit, measure};
