#include "testbed/standin/work.h"

#include "common/base/random.h"

#include <stdlib.h>

#define DATATYPE "ncclUint32"

static bool is_chain(enum collective_kind kind)
{
    return kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_REDUCE;
}

static uint64_t make_salt(const struct work *work, uint64_t part)
{
    return random_mix(random_mix(work->kind, work->sequence), part);
}

/* Like NCCL, leaves out channels that would get less than a chunk. */
static void plan_rings(struct work *work, const struct member *member)
{
    const uint32_t slot_words = member->connectors[0].fifo->slot_words;
    const uint64_t words = divide_up(work->words, is_chain(work->kind) ? 1 : member->size);
    const uint64_t chunks = divide_up(words, slot_words);

    work->part_count = chunks < member->channels ? chunks : member->channels;
    for (struct connector *connector = member->connectors;
         connector < member->connectors + member->connector_count; connector++) {
        if (!connector->connection->is_ring || connector->connection->channel >= work->part_count)
            continue;

        struct work_part *part = &work->parts[connector->connection->channel];

        if (!connector->is_send) {
            part->input = connector;
            continue;
        }
        part->output = connector;
        part->kernel = (struct kernel){
            .kind = work->kind,
            .size = member->size,
            .position = connector->connection->position,
            .salt = make_salt(work, connector->connection->channel),
            .block_words = divide_up(words, work->part_count),
            .slot_words = slot_words,
        };
    }
}

static uint64_t count_pair_words(const struct work *work, const struct member *member)
{
    return divide_up(work->words, work->kind == COLLECTIVE_ALLTOALL ? member->size : 1);
}

static void plan_pairs(struct work *work, const struct member *member)
{
    for (struct connector *connector = member->connectors;
         connector < member->connectors + member->connector_count; connector++) {
        const struct peer_connection *connection = connector->connection;

        if (connection->is_ring || !connections_pairs(work->kind, connection->from, connection->to))
            continue;
        work->parts[work->part_count++] = (struct work_part){
            .kernel = {.kind = COLLECTIVE_BROADCAST,
                       .size = 2,
                       .position = connector->is_send ? 0 : 1,
                       .salt = make_salt(work, (uint64_t)connection->from * member->size +
                                                   connection->to),
                       .block_words = count_pair_words(work, member),
                       .slot_words = connector->fifo->slot_words},
            .input = connector->is_send ? NULL : connector,
            .output = connector->is_send ? connector : NULL,
        };
    }
}

bool work_plan(struct work *work, struct member *member, enum collective_kind kind, uint64_t bytes)
{
    *work = (struct work){
        .kind = kind,
        .words = divide_up(bytes, sizeof(uint32_t)),
        .sequence = member->enqueued[kind]++,
        .parts = calloc(member->connector_count, sizeof *work->parts),
    };
    if (!work->parts)
        return false;
    (connections_uses_rings(kind) ? plan_rings : plan_pairs)(work, member);
    for (struct work_part *part = work->parts; part < work->parts + work->part_count; part++) {
        part->kernel.input = part->input ? part->input->fifo : NULL;
        part->kernel.output = part->output ? part->output->fifo : NULL;
    }
    return true;
}

void work_clear(struct work *work)
{
    free(work->parts);
    *work = (struct work){0};
}

static void *start_collective_event(const struct work *work, const struct member *member)
{
    static const char *const functions[] = {
        [COLLECTIVE_ALLREDUCE] = "AllReduce",
        [COLLECTIVE_ALLGATHER] = "AllGather",
        [COLLECTIVE_REDUCESCATTER] = "ReduceScatter",
        [COLLECTIVE_BROADCAST] = "Broadcast",
        [COLLECTIVE_REDUCE] = "Reduce",
    };
    const bool counts_one_block =
        work->kind == COLLECTIVE_ALLGATHER || work->kind == COLLECTIVE_REDUCESCATTER;
    const struct nccl_collective_event details = {
        .sequence = work->sequence,
        .function = functions[work->kind],
        .count = divide_up(work->words, counts_one_block ? member->size : 1),
        .datatype = DATATYPE,
        .channels = (uint8_t)work->part_count,
        .algorithm = "RING",
        .protocol = "SIMPLE"};

    return session_start_collective(&member->session, work->group_event, details);
}

static void *start_p2p_event(const struct work *work, const struct member *member, bool is_send,
                             int peer)
{
    const struct nccl_p2p_event details = {.function = is_send ? "Send" : "Recv",
                                           .datatype = DATATYPE,
                                           .count = count_pair_words(work, member),
                                           .peer = peer,
                                           .channels = 1};

    return session_start_p2p(&member->session, work->group_event, details);
}

void work_start_events(struct work *work, const struct member *member)
{
    work->group_event = session_start_group(&member->session);
    for (int i = 0; i < 2 && work->kind == COLLECTIVE_ALLTOALL; i++)
        work->self_events[i] = start_p2p_event(work, member, i == 0, member->session.rank);
    for (struct work_part *part = work->parts; part < work->parts + work->part_count; part++) {
        if (connections_uses_rings(work->kind))
            part->event =
                part == work->parts ? start_collective_event(work, member) : work->parts->event;
        else if (part->output)
            part->event = start_p2p_event(work, member, true, (int)part->output->connection->to);
        else
            part->event = start_p2p_event(work, member, false, (int)part->input->connection->from);
    }
}

void work_stop_events(const struct work *work, const struct member *member)
{
    for (size_t i = 0; i < work->part_count; i++) {
        if (i == 0 || !connections_uses_rings(work->kind))
            session_stop_event(&member->session, work->parts[i].event);
    }
    for (int i = 0; i < 2; i++)
        session_stop_event(&member->session, work->self_events[i]);
    session_stop_event(&member->session, work->group_event);
}

void work_start_proxy_ops(struct work *work)
{
    for (struct work_part *part = work->parts; part < work->parts + work->part_count; part++) {
        proxy_op_start(&part->receive, part->input, kernel_receives(&part->kernel), part->event);
        proxy_op_start(&part->send, part->output, kernel_sends(&part->kernel), part->event);
    }
}

/*
 * NCCL's proxy spins, so a gate may open at any point of its round. Ours sleeps between rounds, so
 * the parts take turns to go first, or the first would get all that the gate lets through.
 */
bool work_advance(struct work *work, bool *moved, struct error *error)
{
    const size_t first = work->first_part;

    for (size_t i = 0; i < work->part_count; i++) {
        struct work_part *part = &work->parts[(first + i) % work->part_count];
        const uint64_t transmitted = part->send.transmitted;

        if (!proxy_op_advance(&part->receive, moved, error) ||
            !kernel_advance(&part->kernel, moved, error) ||
            !proxy_op_advance(&part->send, moved, error))
            return error_wrap(error, "%s: ", collective_name(work->kind));
        if (part->send.transmitted > transmitted)
            work->first_part = first + i + 1;
    }
    return true;
}

bool work_is_done(const struct work *work)
{
    for (const struct work_part *part = work->parts; part < work->parts + work->part_count;
         part++) {
        if (!kernel_is_done(&part->kernel) || !proxy_op_is_done(&part->send) ||
            !proxy_op_is_done(&part->receive))
            return false;
    }
    return true;
}
