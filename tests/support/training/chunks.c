#include "tests/support/training/chunks.h"

#include "tests/support/training/pages.h"

#include <math.h>

/* The chunks that each end of a connection has room for. */
#define WINDOW 4

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static bool raise_to(uint32_t *count, uint32_t value)
{
    const bool rises = value > *count;

    *count = rises ? value : *count;
    return rises;
}

static bool is_used(const struct model_connection *connection)
{
    return connection->from->running && connection->from->running->sends;
}

/* A ring passes through all of a host's ranks. */
static bool is_host_in_ring(const struct model_seat *seat)
{
    const struct model_rank *rank = seat->rank;
    const struct model_rank *first = rank - rank->gpu;

    for (const struct model_rank *each = first; each < first + rank->job->spec.gpus; each++) {
        const struct model_seat *other = &each->seats[seat - rank->seats];

        if (other->group == seat->group && !other->running)
            return false;
    }
    return true;
}

/* Of this collective's chunks, how many the sender's GPU can have handed over. */
static uint32_t count_ready(const struct model_connection *connection, double part)
{
    const uint32_t chunks = model_chunks(connection->from->running);
    const uint32_t timely = 1 + (uint32_t)(part * chunks);
    const struct model_connection *upstream = connection->upstream;

    if (!upstream)
        return least(timely, chunks);

    /* No rank ends a ring's collective before the others do, unless its last chunk is what is
     * stuck. */
    return least(
        least(timely, isfinite(connection->slowness) ? chunks - 1 : chunks),
        1 + (is_host_in_ring(connection->from) ? upstream->arrived - upstream->finished : 0));
}

/* A GPU takes a ring's chunk when there is room to pass it on. */
static uint32_t count_wanted(const struct model_connection *connection)
{
    const struct model_seat *seat = connection->to;
    const struct model_group *group = seat->group;

    if (!seat->running || !seat->running->receives)
        return 0;
    if (!connection->upstream)
        return model_chunks(seat->running);

    /* The connections of a ring lie in its order. */
    const struct model_connection *next = connection + 1;

    if (next == group->connections + group->connection_count || next->upstream != connection) {
        next = connection;
        while (next->upstream != connection)
            next--;
    }
    return is_host_in_ring(seat) && next->offered > next->finished
               ? next->offered - next->finished - 1
               : 0;
}

static bool move(struct model_connection *connection, double part)
{
    const bool is_sender_awake = model_is_awake(connection->from->rank);
    const bool is_receiver_awake = model_is_awake(connection->to->rank);
    bool has_moved = false;

    if (is_receiver_awake)
        has_moved |= raise_to(&connection->posted,
                              least(connection->launched, connection->consumed + WINDOW));
    if (is_sender_awake && is_used(connection))
        has_moved |= raise_to(&connection->offered,
                              least(connection->finished + count_ready(connection, part),
                                    connection->completed + WINDOW));
    if (is_sender_awake && isfinite(connection->slowness))
        has_moved |=
            raise_to(&connection->completed, least(connection->offered, connection->posted));
    if (is_receiver_awake) {
        has_moved |= raise_to(&connection->arrived, connection->completed);
        has_moved |=
            raise_to(&connection->consumed,
                     least(connection->arrived, connection->finished + count_wanted(connection)));
    }
    return has_moved;
}

void model_chunks_settle(struct model_group *group, int64_t now_ns)
{
    const double part = group->end_ns == NEVER_NS ? 1
                                                  : (double)(now_ns - group->start_ns) /
                                                        (double)(group->end_ns - group->start_ns);

    for (bool has_moved = group->settled_ns != now_ns; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < group->connection_count; i++)
            has_moved |= move(&group->connections[i], fmin(part, 1));
    }
    group->settled_ns = now_ns;
}

double model_chunks_slowness(const struct model_group *group)
{
    double slowness = 1;

    for (size_t i = 0; i < group->connection_count; i++) {
        const struct model_connection *connection = &group->connections[i];

        if (connection->slowness > slowness && is_used(connection) &&
            connection->completed < connection->finished + model_chunks(connection->from->running))
            slowness = connection->slowness;
    }
    return slowness;
}

void model_chunks_finish(const struct model_group *group)
{
    for (size_t i = 0; i < group->connection_count; i++) {
        struct model_connection *connection = &group->connections[i];
        const struct model_seat *sender = connection->from;

        if (!is_used(connection))
            continue;
        connection->finished += model_chunks(sender->running);
        connection->finished_bytes += model_connection_bytes(sender, sender->running);
        connection->offered = connection->finished;
        connection->completed = connection->finished;
        connection->arrived = connection->finished;
        connection->consumed = connection->finished;
        raise_to(&connection->posted, connection->finished);
    }
}

void model_job_write_chunks(struct model_job *job, uint32_t host)
{
    for (uint32_t gpu = 0; gpu < job->spec.gpus; gpu++) {
        const struct model_rank *rank = &job->ranks[host * job->spec.gpus + gpu];

        for (const struct model_seat *seat = rank->seats; seat < rank->seats + MODEL_ROLES;
             seat++) {
            if (seat->out.count + seat->in.count == 0)
                continue;
            model_chunks_settle(seat->group, job->now_ns);
            model_page_write_chunks(seat);
        }
    }
}
