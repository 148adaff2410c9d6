#include "testbed/standin/port.h"

#include <stdlib.h>
#include <unistd.h>

static size_t slot_bytes(const struct port *port)
{
    return port->fifo->slot_words * sizeof(uint32_t);
}

bool port_open(struct port *port, uint32_t chunk_bytes, struct error *error)
{
    const struct session *session = port->session;
    struct rendezvous *rendezvous = port->wire->rendezvous;

    port->fifo = rendezvous ? calloc(1, fifo_bytes(chunk_bytes)) : port->wire->fifo;
    if (!port->fifo)
        return error_no_memory(error);
    if (!rendezvous)
        return true;
    port->fifo->slot_words = chunk_bytes / sizeof(uint32_t);
    if (port->is_send)
        return true;
    if (!session_check(
            session->net->listen(session->net_context, 0, rendezvous->handle, &port->listener),
            "listen", error))
        return false;
    /* Orders the handle before the flag; pairs with the acquire in port_connect(). */
    store_release(&rendezvous->is_listening, true);
    return true;
}

bool port_is_connected(const struct port *port)
{
    return !port->wire->rendezvous || port->connection;
}

bool port_connect(struct port *port, struct error *error)
{
    const struct nccl_net_v11 *net = port->session->net;
    struct rendezvous *rendezvous = port->wire->rendezvous;
    struct nccl_device_handle *device_handle = NULL;

    if (port_is_connected(port) || !load_acquire(&rendezvous->is_listening))
        return true;

    const enum nccl_result result =
        port->is_send ? net->connect(port->session->net_context, 0, rendezvous->handle,
                                     &port->connection, &device_handle)
                      : net->io.accept(port->listener, &port->connection, &device_handle);

    if (!session_check(result, port->is_send ? "connect" : "accept", error))
        return false;
    if (!port->connection)
        return true;
    if (!port->is_send)
        net->io.close_listen(port->listener);
    return session_check(net->io.register_memory(port->connection, port->fifo->words,
                                                 NCCL_STEPS * slot_bytes(port), NCCL_POINTER_HOST,
                                                 &port->memory),
                         "regMr", error);
}

void port_close(struct port *port)
{
    const struct nccl_net_io *io = &port->session->net->io;

    if (!port->wire->rendezvous)
        return;
    io->deregister_memory(port->connection, port->memory);
    (port->is_send ? io->close_send : io->close_receive)(port->connection);
    free(port->fifo);
}

void transfer_start(struct transfer *transfer, struct port *port, uint64_t steps,
                    void *collective_event)
{
    *transfer = (struct transfer){0};
    if (steps == 0 || !port->wire->rendezvous)
        return;

    struct nccl_event_v5 event = {
        .type = NCCL_EVENT_PROXY_OP,
        .parent = collective_event,
        .details.proxy_op = {.pid = getpid(),
                             .channel = (uint8_t)port->wire->channel,
                             .peer = (int)(port->is_send ? port->wire->to : port->wire->from),
                             .steps = (int)steps,
                             .chunk_bytes = (int)slot_bytes(port),
                             .is_send = port->is_send},
    };

    transfer->port = port;
    transfer->steps = steps;
    transfer->event = session_start_event(port->session, &event);
}

static void start_step(struct transfer *transfer)
{
    struct nccl_event_v5 event = {
        .type = NCCL_EVENT_PROXY_STEP,
        .parent = transfer->event,
        .details.proxy_step.step = (int)transfer->posted,
    };

    transfer->step_events[transfer->posted % NCCL_STEPS] =
        transfer->event ? session_start_event(transfer->port->session, &event) : NULL;
}

static void record_step(const struct transfer *transfer, uint64_t step, enum nccl_event_state state)
{
    session_record_state(transfer->port->session, transfer->step_events[step % NCCL_STEPS], state,
                         transfer->last_bytes);
}

static bool post_send(struct transfer *transfer, struct error *error)
{
    const struct port *port = transfer->port;

    if (transfer->posted < transfer->steps && transfer->posted < transfer->done + NCCL_STEPS) {
        start_step(transfer);
        record_step(transfer, transfer->posted++, NCCL_STATE_SEND_GPU_WAIT);
    }

    const uint64_t step = transfer->first_step + transfer->transmitted;

    if (transfer->transmitted == transfer->posted || !fifo_holds(port->fifo, step))
        return true;

    const size_t index = transfer->transmitted % NCCL_STEPS;
    const size_t bytes = port->fifo->filled_bytes[step % NCCL_STEPS];

    record_step(transfer, transfer->transmitted, NCCL_STATE_SEND_PEER_WAIT);
    if (!session_check(port->session->net->io.isend(port->connection, fifo_slot(port->fifo, step),
                                                    bytes, (int)port->wire->from, port->memory,
                                                    &transfer->step_events[index],
                                                    &transfer->requests[index]),
                       "isend", error))
        return false;
    if (transfer->requests[index]) {
        transfer->last_bytes = bytes;
        record_step(transfer, transfer->transmitted++, NCCL_STATE_SEND_WAIT);
    }
    return true;
}

static bool post_receive(struct transfer *transfer, struct error *error)
{
    struct port *port = transfer->port;
    const uint64_t step = transfer->first_step + transfer->posted;

    if (transfer->posted == transfer->steps || transfer->posted == transfer->done + NCCL_STEPS)
        return true;

    const size_t index = transfer->posted % NCCL_STEPS;
    void *data = fifo_slot(port->fifo, step);
    void *profiler_handle = &transfer->step_events[index];
    size_t bytes = slot_bytes(port);
    int tag = (int)port->wire->from;

    start_step(transfer);
    if (!session_check(port->session->net->io.irecv(port->connection, 1, &data, &bytes, &tag,
                                                    &port->memory, &profiler_handle,
                                                    &transfer->requests[index]),
                       "irecv", error))
        return false;
    if (transfer->requests[index])
        record_step(transfer, transfer->posted++, NCCL_STATE_RECEIVE_WAIT);
    return true;
}

static bool test_step(const struct transfer *transfer, uint64_t step, int *is_done, int *bytes,
                      struct error *error)
{
    const struct nccl_net_io *io = &transfer->port->session->net->io;

    return session_check(io->test(transfer->requests[step % NCCL_STEPS], is_done, bytes), "test",
                         error);
}

static void finish_step(struct transfer *transfer)
{
    const struct session *session = transfer->port->session;

    session_stop_event(session, transfer->step_events[transfer->done % NCCL_STEPS]);
    if (++transfer->done == transfer->steps)
        session_stop_event(session, transfer->event);
}

static bool test_send(struct transfer *transfer, struct error *error)
{
    int is_done = 0;
    int bytes = 0;

    if (transfer->done < transfer->transmitted &&
        !test_step(transfer, transfer->done, &is_done, &bytes, error))
        return false;
    if (is_done) {
        fifo_consume(transfer->port->fifo);
        finish_step(transfer);
    }
    return true;
}

static bool test_receive(struct transfer *transfer, struct error *error)
{
    struct fifo *fifo = transfer->port->fifo;
    int is_done = 0;
    int bytes = 0;

    if (transfer->transmitted < transfer->posted &&
        !test_step(transfer, transfer->transmitted, &is_done, &bytes, error))
        return false;
    if (is_done) {
        transfer->last_bytes = (size_t)bytes;
        record_step(transfer, transfer->transmitted, NCCL_STATE_RECEIVE_FLUSH_WAIT);
        fifo_produce(fifo, (uint32_t)bytes);
        record_step(transfer, transfer->transmitted++, NCCL_STATE_RECEIVE_GPU_WAIT);
    }
    while (transfer->first_step + transfer->done < fifo->consumed)
        finish_step(transfer);
    return true;
}

bool transfer_advance(struct transfer *transfer, bool *moved, struct error *error)
{
    if (transfer_is_done(transfer))
        return true;

    const struct port *port = transfer->port;
    const uint64_t before = transfer->posted + transfer->transmitted + transfer->done;

    if (before == 0) {
        transfer->first_step = port->is_send ? port->fifo->consumed : port->fifo->produced;
        session_record_state(port->session, transfer->event, NCCL_STATE_OP_IN_PROGRESS, 0);
    }
    if (!(port->is_send ? post_send : post_receive)(transfer, error) ||
        !(port->is_send ? test_send : test_receive)(transfer, error))
        return false;
    if (transfer->posted + transfer->transmitted + transfer->done > before)
        *moved = true;
    return true;
}
