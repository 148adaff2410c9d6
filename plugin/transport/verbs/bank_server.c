#include "plugin/transport/verbs/bank_server.h"

#include "common/base/clock.h"

/* A look for a request costs a system call, and a process may have many receivers waiting. */
#define LOOK_INTERVAL_NS (50 * MILLISECOND_NS)

/* A write with immediate data uses up one receive request, though it brings its own address. */
bool verbs_await_messages(struct verbs_queue_pair *pair, int count)
{
    struct ibv_recv_wr work = {.wr_id = (uintptr_t)pair};
    struct ibv_recv_wr *refused;
    int error_number = 0;

    for (int i = 0; i < count && error_number == 0; i++)
        error_number = ibv_post_recv(pair->handle, &work, &refused);
    return error_number == 0 || verbs_fail(pair->setup.fault, "post a work request", error_number);
}

/* Returns whether the bank is ready, or never will be. */
static bool make_bank(struct verbs_bank_server *server, const struct verbs_endpoint *endpoint,
                      struct verbs_bank *bank)
{
    const struct verbs_bank_message *request = &server->request;

    if (!server->has_replaced)
        verbs_bank_replace(bank, endpoint, request->bank,
                           request->count <= MAX_SPLIT ? request->count : 0);
    server->has_replaced = true;
    if (!bank->fault.result && !verbs_bank_connect(bank, endpoint, request) && !bank->fault.result)
        return false;
    for (uint32_t i = 0; i < bank->count && !bank->fault.result; i++)
        verbs_await_messages(&bank->pairs[i], MAX_SENDS);
    if (bank->fault.result) {
        verbs_bank_clear(bank);
        bank->own.count = 0;
    }
    /* From now on they carry data, so a failure is the connection's. */
    for (uint32_t i = 0; i < bank->count; i++)
        bank->pairs[i].setup.fault = endpoint->queue_pair.setup.fault;
    return true;
}

/* A request is served a poll after it is read: by then, all that the old pairs brought has landed.
 */
void verbs_bank_server_serve(struct verbs_bank_server *server,
                             const struct verbs_endpoint *endpoint)
{
    if (server->request_bytes < sizeof server->request) {
        const int64_t now_ns = clock_now_ns();

        if (now_ns < server->due_ns)
            return;
        server->due_ns = now_ns + LOOK_INTERVAL_NS;
        verbs_bank_receive(endpoint, &server->request, &server->request_bytes);
        return;
    }

    struct verbs_bank *bank = &server->banks[server->request.bank % 2];

    server->has_answer = server->has_answer || make_bank(server, endpoint, bank);
    if (!server->has_answer || !verbs_bank_send(endpoint, &bank->own, &server->answer_bytes))
        return;
    server->request_bytes = server->answer_bytes = 0;
    server->has_replaced = server->has_answer = false;
}

void verbs_bank_server_close(struct verbs_bank_server *server)
{
    verbs_bank_clear(&server->banks[0]);
    verbs_bank_clear(&server->banks[1]);
}
