#include "testbed/standin/connections.h"

#include "common/base/array.h"
#include "testbed/shared.h"

#include <stdlib.h>

bool connections_uses_rings(enum collective_kind kind)
{
    return kind != COLLECTIVE_ALLTOALL && kind != COLLECTIVE_SENDRECV;
}

bool connections_pairs(enum collective_kind kind, uint32_t from, uint32_t to)
{
    return kind == COLLECTIVE_ALLTOALL ? from != to : kind == COLLECTIVE_SENDRECV && to == from + 1;
}

uint32_t connections_host(const struct scenario_job *job, uint32_t group, uint32_t set,
                          uint32_t rank)
{
    const struct rank_group *ranks = &job->groups[group];

    return ranks->ranks[set * ranks->set_size + rank] / job->gpus_per_host;
}

static bool share_host(const struct scenario_job *job, const struct peer_connection *connection,
                       uint32_t a, uint32_t b)
{
    return connections_host(job, connection->group, connection->set, a) ==
           connections_host(job, connection->group, connection->set, b);
}

static bool add_connection(struct connections *connections, const struct scenario_job *job,
                           struct peer_connection connection)
{
    if (!ARRAY_RESERVE(connections->items, connections->capacity, connections->count + 1))
        return false;
    if (share_host(job, &connection, connection.from, connection.to))
        connection.fifo = shared_create(fifo_bytes(connections->chunk_bytes));
    else
        connection.rendezvous = shared_create(sizeof *connection.rendezvous);
    if (connection.fifo)
        connection.fifo->slot_words = connections->chunk_bytes / sizeof(uint32_t);
    connections->items[connections->count++] = connection;
    return connection.fifo || connection.rendezvous;
}

/* Each channel rotates the ranks within a host, so that all of them use the network. */
static uint32_t rank_at(const struct scenario_job *job, const struct peer_connection *connection,
                        uint32_t position)
{
    uint32_t first = position;
    uint32_t end = position + 1;

    while (first > 0 && share_host(job, connection, first - 1, position))
        first--;
    while (end < job->groups[connection->group].set_size &&
           share_host(job, connection, end, position))
        end++;
    return first + (position - first + connection->channel) % (end - first);
}

static bool add_rings(struct connections *connections, const struct scenario_job *job,
                      struct peer_connection connection, uint32_t channels)
{
    const uint32_t size = job->groups[connection.group].set_size;

    connection.is_ring = true;
    for (connection.channel = 0; connection.channel < channels; connection.channel++) {
        for (connection.position = 0; connection.position < size; connection.position++) {
            connection.from = rank_at(job, &connection, connection.position);
            connection.to = rank_at(job, &connection, (connection.position + 1) % size);
            if (!add_connection(connections, job, connection))
                return false;
        }
    }
    return true;
}

static bool needs_rings(const struct scenario_job *job, uint32_t group)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        if (job->traffic[i].group == group && connections_uses_rings(job->traffic[i].kind))
            return true;
    }
    return false;
}

static bool needs_pair(const struct scenario_job *job, const struct peer_connection *connection)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        if (job->traffic[i].group == connection->group &&
            connections_pairs(job->traffic[i].kind, connection->from, connection->to))
            return true;
    }
    return false;
}

static bool add_pairs(struct connections *connections, const struct scenario_job *job,
                      struct peer_connection connection)
{
    const uint32_t size = job->groups[connection.group].set_size;

    for (connection.from = 0; connection.from < size; connection.from++) {
        for (connection.to = 0; connection.to < size; connection.to++) {
            if (needs_pair(job, &connection) && !add_connection(connections, job, connection))
                return false;
        }
    }
    return true;
}

bool connections_plan(struct connections *connections, const struct scenario_job *job,
                      const struct rank_options *options)
{
    connections->chunk_bytes = options->chunk_bytes;
    for (struct peer_connection connection = {0}; connection.group < job->group_count;
         connection.group++) {
        const struct rank_group *group = &job->groups[connection.group];
        const uint32_t channels = needs_rings(job, connection.group) ? options->channels : 0;

        for (connection.set = 0; group->set_size > 1 && connection.set < group->set_count;
             connection.set++) {
            if (!add_rings(connections, job, connection, channels) ||
                !add_pairs(connections, job, connection))
                return false;
        }
    }
    return true;
}

void connections_clear(struct connections *connections)
{
    for (size_t i = 0; i < connections->count; i++) {
        shared_destroy(connections->items[i].fifo, fifo_bytes(connections->chunk_bytes));
        shared_destroy(connections->items[i].rendezvous, sizeof(struct rendezvous));
    }
    free(connections->items);
    *connections = (struct connections){0};
}
