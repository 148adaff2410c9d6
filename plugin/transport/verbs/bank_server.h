/* The receiver's side of a move (bank.h). A zeroed one has had no request. */
#pragma once

#include "plugin/transport/verbs/bank.h"

struct verbs_bank_server {
    struct verbs_bank banks[2];
    int64_t due_ns;
    struct verbs_bank_message request;
    size_t request_bytes;
    bool has_replaced;
    bool has_answer;
    size_t answer_bytes;
};

/* Has a queue pair await so many messages. Each of its completions then has the pair for its id. */
bool verbs_await_messages(struct verbs_queue_pair *pair, int count);

/* Call right after the endpoint has been polled, so that no completion is lost with an old pair. */
void verbs_bank_server_serve(struct verbs_bank_server *server,
                             const struct verbs_endpoint *endpoint);

void verbs_bank_server_close(struct verbs_bank_server *server);
