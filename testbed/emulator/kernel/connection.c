#include "testbed/emulator/kernel/connection.h"

#include "common/base/atomic.h"
#include "testbed/emulator/kernel/sizes.h"
#include "testbed/emulator/process.h"

/* NCCL_DIRECT_NIC and NCCL_MODE_OFFSET. Macros leave no debug information. */
#define FLAG_DIRECT_NIC 0x04
#define MODE_OFFSET 1

/* The size in a FIFO's entry that the proxy has done with. */
#define NO_SIZE (-1)

static uint64_t net_bytes;

static struct connection open_end(const struct channel *channel, int64_t peer, struct member ends,
                                  struct connection_use use)
{
    char *const *peers = member_pointer(channel->state, layout.channel.peers);
    const char *end = (char *)member_address(peers[peer], ends) +
                      (use.is_p2p ? member_bytes(layout.connection.whole) : 0);
    char *const *buffers = member_address(end, layout.connection.buffers);
    const int *buffer_bytes = member_address(channel->comm, layout.comm.buffer_bytes);
    const struct connection connection = {
        .use = use,
        .buffer = buffers[use.protocol],
        .slot_bytes = use.protocol == PROTOCOL_SIMPLE
                          ? member_value(end, layout.connection.step_bytes)
                          : buffer_bytes[use.protocol] / CONNECTION_SLOTS,
        .step = member_address(end, layout.connection.step),
        .head = member_pointer(end, layout.connection.head),
        .tail = member_pointer(end, layout.connection.tail),
        .fifo = member_pointer(end, layout.connection.fifo),
        .is_direct = use.is_registered && use.protocol == PROTOCOL_SIMPLE &&
                     (member_value(end, layout.connection.flags) & FLAG_DIRECT_NIC),
    };

    *connection.step =
        (uint64_t)round_up((int64_t)*connection.step, use.slices_per_chunk * use.steps_per_slice);
    return connection;
}

static uint64_t next_step(const struct connection *connection)
{
    return *connection->step + (uint64_t)connection->use.steps_per_slice;
}

static char *fifo_entry(const struct connection *connection, uint64_t step)
{
    return connection->fifo + step % CONNECTION_SLOTS * member_bytes(layout.fifo.whole);
}

static int64_t *fifo_size(const struct connection *connection, uint64_t step)
{
    return member_address(fifo_entry(connection, step), layout.fifo.size);
}

char *connection_slot(const struct connection *connection)
{
    if (connection->fifo && connection->use.protocol == PROTOCOL_SIMPLE) {
        const char *entry = fifo_entry(connection, *connection->step);

        /* The proxy lends it from a pool that connections share. */
        if (member_value(entry, layout.fifo.mode) == MODE_OFFSET)
            return connection->buffer + member_value(entry, layout.fifo.offset);
    }
    return connection->buffer +
           (int64_t)(*connection->step % CONNECTION_SLOTS) * connection->slot_bytes;
}

struct connection connection_to(const struct channel *channel, int64_t peer,
                                struct connection_use use)
{
    return open_end(channel, peer, layout.peer.send, use);
}

bool connection_can_send(const struct connection *connection)
{
    return load_acquire(connection->head) + CONNECTION_SLOTS >= next_step(connection);
}

void connection_send(const struct connection *connection, const char *data, int64_t bytes)
{
    const enum protocol protocol = connection->use.protocol;
    const int64_t wire_bytes = protocol_wire_bytes(protocol, bytes);

    if (!connection->is_direct)
        protocol_pack(protocol, connection_slot(connection), data, bytes, *connection->step + 1);
    if (connection->fifo) {
        store_release(fifo_size(connection, *connection->step), wire_bytes);
        fetch_and_add(&net_bytes, (uint64_t)wire_bytes);
    }
    *connection->step = next_step(connection);
    if (protocol == PROTOCOL_SIMPLE || (protocol == PROTOCOL_LL128 && connection->fifo))
        store_release(connection->tail, *connection->step);
}

bool connection_is_drained(const struct connection *connection)
{
    const uint64_t last_step = *connection->step - (uint64_t)connection->use.steps_per_slice;

    return !connection->is_direct || load_acquire(fifo_size(connection, last_step)) == NO_SIZE;
}

struct connection connection_from(const struct channel *channel, int64_t peer,
                                  struct connection_use use)
{
    const struct connection connection = open_end(channel, peer, layout.peer.receive, use);

    /* Gives back any steps that were skipped by rounding up. */
    if (use.protocol == PROTOCOL_SIMPLE)
        store_release(connection.head, *connection.step);
    /* Tells the proxy that earlier kernels have done with the user's buffer. */
    if (connection.is_direct)
        store_release(fifo_size(&connection, *connection.step), 0);
    return connection;
}

bool connection_can_receive(const struct connection *connection, int64_t bytes)
{
    if (connection->use.protocol == PROTOCOL_SIMPLE)
        return load_acquire(connection->tail) >= next_step(connection);
    return protocol_has_arrived(connection->use.protocol, connection_slot(connection), bytes,
                                *connection->step + 1);
}

void connection_release(const struct connection *connection)
{
    *connection->step = next_step(connection);
    store_release(connection->head, *connection->step);
}

static uint64_t get_net_bytes(void)
{
    return load_relaxed(&net_bytes);
}

EXPORT(tactus_emulator_net_bytes, get_net_bytes);
