#include "testbed/standin/connector.h"

#include <stdlib.h>

static size_t slot_bytes(const struct connector *connector)
{
    return connector->fifo->slot_words * sizeof(uint32_t);
}

bool connector_open(struct connector *connector, uint32_t chunk_bytes, struct error *error)
{
    const struct session *session = connector->session;
    struct rendezvous *rendezvous = connector->connection->rendezvous;

    connector->fifo = rendezvous ? calloc(1, fifo_bytes(chunk_bytes)) : connector->connection->fifo;
    if (!connector->fifo)
        return error_no_memory(error);
    if (!rendezvous)
        return true;
    connector->fifo->slot_words = chunk_bytes / sizeof(uint32_t);
    if (connector->is_send)
        return true;
    if (!session_check(
            session->net->listen(session->net_context, 0, rendezvous->handle, &connector->listener),
            "listen", error))
        return false;
    /* Orders the handle before the flag; pairs with the acquire in connector_connect(). */
    store_release(&rendezvous->is_listening, true);
    return true;
}

bool connector_is_connected(const struct connector *connector)
{
    return !connector->connection->rendezvous || connector->net_comm;
}

bool connector_connect(struct connector *connector, struct error *error)
{
    const struct nccl_net_v11 *net = connector->session->net;
    struct rendezvous *rendezvous = connector->connection->rendezvous;
    struct nccl_device_handle *device_handle = NULL;

    if (connector_is_connected(connector) || !load_acquire(&rendezvous->is_listening))
        return true;

    const enum nccl_result result =
        connector->is_send
            ? net->connect(connector->session->net_context, 0, rendezvous->handle,
                           &connector->net_comm, &device_handle)
            : net->io.accept(connector->listener, &connector->net_comm, &device_handle);

    if (!session_check(result, connector->is_send ? "connect" : "accept", error))
        return false;
    if (!connector->net_comm)
        return true;
    if (!connector->is_send)
        net->io.close_listen(connector->listener);
    return session_check(net->io.register_memory(connector->net_comm, connector->fifo->words,
                                                 NCCL_STEPS * slot_bytes(connector),
                                                 NCCL_POINTER_HOST, &connector->memory),
                         "regMr", error);
}

void connector_close(struct connector *connector)
{
    const struct nccl_net_io *io = &connector->session->net->io;

    if (!connector->connection->rendezvous)
        return;
    io->deregister_memory(connector->net_comm, connector->memory);
    (connector->is_send ? io->close_send : io->close_receive)(connector->net_comm);
    free(connector->fifo);
}

void proxy_op_start(struct proxy_op *op, struct connector *connector, uint64_t steps,
                    void *collective_event)
{
    *op = (struct proxy_op){0};
    if (steps == 0 || !connector->connection->rendezvous)
        return;

    const struct peer_connection *connection = connector->connection;
    const struct nccl_proxy_op_event details = {
        .channel = (uint8_t)connection->channel,
        .peer = (int)(connector->is_send ? connection->to : connection->from),
        .steps = (int)steps,
        .chunk_bytes = (int)slot_bytes(connector),
        .is_send = connector->is_send};

    op->connector = connector;
    op->steps = steps;
    op->event = session_start_op(connector->session, collective_event, details);
}

static void start_step(struct proxy_op *op)
{
    op->step_events[op->posted % NCCL_STEPS] =
        session_start_step(op->connector->session, op->event, (int)op->posted);
}

static void record_step(const struct proxy_op *op, uint64_t step, enum nccl_event_state state)
{
    session_record_state(op->connector->session, op->step_events[step % NCCL_STEPS], state,
                         op->last_bytes);
}

static bool post_send(struct proxy_op *op, struct error *error)
{
    const struct connector *connector = op->connector;

    if (op->posted < op->steps && op->posted < op->done + NCCL_STEPS) {
        start_step(op);
        record_step(op, op->posted++, NCCL_STATE_SEND_GPU_WAIT);
    }

    const uint64_t step = op->first_step + op->transmitted;

    if (op->transmitted == op->posted || !fifo_holds(connector->fifo, step))
        return true;

    const size_t index = op->transmitted % NCCL_STEPS;
    const size_t bytes = connector->fifo->filled_bytes[step % NCCL_STEPS];

    record_step(op, op->transmitted, NCCL_STATE_SEND_PEER_WAIT);
    if (!session_check(connector->session->net->io.isend(
                           connector->net_comm, fifo_slot(connector->fifo, step), bytes,
                           (int)connector->connection->from, connector->memory,
                           &op->step_events[index], &op->requests[index]),
                       "isend", error))
        return false;
    if (op->requests[index]) {
        op->last_bytes = bytes;
        record_step(op, op->transmitted++, NCCL_STATE_SEND_WAIT);
    }
    return true;
}

static bool post_receive(struct proxy_op *op, struct error *error)
{
    struct connector *connector = op->connector;
    const uint64_t step = op->first_step + op->posted;

    if (op->posted == op->steps || op->posted == op->done + NCCL_STEPS)
        return true;

    const size_t index = op->posted % NCCL_STEPS;
    void *data = fifo_slot(connector->fifo, step);
    void *profiler_handle = &op->step_events[index];
    size_t bytes = slot_bytes(connector);
    int tag = (int)connector->connection->from;

    start_step(op);
    if (!session_check(connector->session->net->io.irecv(connector->net_comm, 1, &data, &bytes,
                                                         &tag, &connector->memory, &profiler_handle,
                                                         &op->requests[index]),
                       "irecv", error))
        return false;
    if (op->requests[index])
        record_step(op, op->posted++, NCCL_STATE_RECEIVE_WAIT);
    return true;
}

static bool test_step(const struct proxy_op *op, uint64_t step, int *is_done, int *bytes,
                      struct error *error)
{
    const struct nccl_net_io *io = &op->connector->session->net->io;

    return session_check(io->test(op->requests[step % NCCL_STEPS], is_done, bytes), "test", error);
}

static void finish_step(struct proxy_op *op)
{
    const struct session *session = op->connector->session;

    session_stop_event(session, op->step_events[op->done % NCCL_STEPS]);
    if (++op->done == op->steps)
        session_stop_event(session, op->event);
}

static bool test_send(struct proxy_op *op, struct error *error)
{
    int is_done = 0;
    int bytes = 0;

    if (op->done < op->transmitted && !test_step(op, op->done, &is_done, &bytes, error))
        return false;
    if (is_done) {
        fifo_consume(op->connector->fifo);
        finish_step(op);
    }
    return true;
}

static bool test_receive(struct proxy_op *op, struct error *error)
{
    struct fifo *fifo = op->connector->fifo;
    int is_done = 0;
    int bytes = 0;

    if (op->transmitted < op->posted && !test_step(op, op->transmitted, &is_done, &bytes, error))
        return false;
    if (is_done) {
        op->last_bytes = (size_t)bytes;
        record_step(op, op->transmitted, NCCL_STATE_RECEIVE_FLUSH_WAIT);
        fifo_produce(fifo, (uint32_t)bytes);
        record_step(op, op->transmitted++, NCCL_STATE_RECEIVE_GPU_WAIT);
    }
    while (op->first_step + op->done < fifo->consumed)
        finish_step(op);
    return true;
}

bool proxy_op_advance(struct proxy_op *op, bool *moved, struct error *error)
{
    if (proxy_op_is_done(op))
        return true;

    const struct connector *connector = op->connector;
    const uint64_t before = op->posted + op->transmitted + op->done;

    if (before == 0) {
        op->first_step = connector->is_send ? connector->fifo->consumed : connector->fifo->produced;
        session_record_state(connector->session, op->event, NCCL_STATE_OP_IN_PROGRESS, 0);
    }
    if (!(connector->is_send ? post_send : post_receive)(op, error) ||
        !(connector->is_send ? test_send : test_receive)(op, error))
        return false;
    if (op->posted + op->transmitted + op->done > before)
        *moved = true;
    return true;
}
