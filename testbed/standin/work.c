#include "testbed/standin/work.h"

#include "common/base/random.h"

#include <stdlib.h>

#define DATATYPE "ncclUint32"

static bool is_chain(enum collective_kind kind)
{
    return kind == COLLECTIVE_BROADCAST || kind == COLLECTIVE_REDUCE;
}

static uint64_t make_salt(const struct work *work, uint64_t lane)
{
    return random_mix(random_mix(work->kind, work->sequence), lane);
}

/* Like NCCL, leaves out channels that would get less than a chunk. */
static void plan_rings(struct work *work, const struct member *member)
{
    const uint32_t slot_words = member->ports[0].fifo->slot_words;
    const uint64_t words = divide_up(work->words, is_chain(work->kind) ? 1 : member->size);
    const uint64_t chunks = divide_up(words, slot_words);

    work->lane_count = chunks < member->channels ? chunks : member->channels;
    for (struct port *port = member->ports; port < member->ports + member->port_count; port++) {
        if (!port->wire->is_ring || port->wire->channel >= work->lane_count)
            continue;

        struct lane *lane = &work->lanes[port->wire->channel];

        if (!port->is_send) {
            lane->input = port;
            continue;
        }
        lane->output = port;
        lane->kernel = (struct kernel){
            .kind = work->kind,
            .size = member->size,
            .position = port->wire->position,
            .salt = make_salt(work, port->wire->channel),
            .block_words = divide_up(words, work->lane_count),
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
    for (struct port *port = member->ports; port < member->ports + member->port_count; port++) {
        const struct wire *wire = port->wire;

        if (wire->is_ring || !wiring_pairs(work->kind, wire->from, wire->to))
            continue;
        work->lanes[work->lane_count++] = (struct lane){
            .kernel = {.kind = COLLECTIVE_BROADCAST,
                       .size = 2,
                       .position = port->is_send ? 0 : 1,
                       .salt = make_salt(work, (uint64_t)wire->from * member->size + wire->to),
                       .block_words = count_pair_words(work, member),
                       .slot_words = port->fifo->slot_words},
            .input = port->is_send ? NULL : port,
            .output = port->is_send ? port : NULL,
        };
    }
}

bool work_plan(struct work *work, struct member *member, enum collective_kind kind, uint64_t bytes)
{
    *work = (struct work){
        .kind = kind,
        .words = divide_up(bytes, sizeof(uint32_t)),
        .sequence = member->launched[kind]++,
        .lanes = calloc(member->port_count, sizeof *work->lanes),
    };
    if (!work->lanes)
        return false;
    (wiring_uses_rings(kind) ? plan_rings : plan_pairs)(work, member);
    for (struct lane *lane = work->lanes; lane < work->lanes + work->lane_count; lane++) {
        lane->kernel.input = lane->input ? lane->input->fifo : NULL;
        lane->kernel.output = lane->output ? lane->output->fifo : NULL;
    }
    return true;
}

void work_clear(struct work *work)
{
    free(work->lanes);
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
    struct nccl_event_v5 event = {
        .type = NCCL_EVENT_COLLECTIVE,
        .collective.event = {.sequence = work->sequence,
                             .function = functions[work->kind],
                             .count = divide_up(work->words, counts_one_block ? member->size : 1),
                             .datatype = DATATYPE,
                             .channels = (uint8_t)work->lane_count,
                             .algorithm = "RING",
                             .protocol = "SIMPLE"},
        .collective.group = work->group_event,
    };

    return session_start_event(&member->session, &event);
}

static void *start_p2p_event(const struct work *work, const struct member *member, bool is_send,
                             int peer)
{
    struct nccl_event_v5 event = {
        .type = NCCL_EVENT_P2P,
        .p2p.event = {.function = is_send ? "Send" : "Recv",
                      .datatype = DATATYPE,
                      .count = count_pair_words(work, member),
                      .peer = peer,
                      .channels = 1},
        .p2p.group = work->group_event,
    };

    return session_start_event(&member->session, &event);
}

void work_start_events(struct work *work, const struct member *member)
{
    struct nccl_event_v5 group = {.type = NCCL_EVENT_GROUP};

    work->group_event = session_start_event(&member->session, &group);
    for (int i = 0; i < 2 && work->kind == COLLECTIVE_ALLTOALL; i++)
        work->self_events[i] = start_p2p_event(work, member, i == 0, member->session.rank);
    for (struct lane *lane = work->lanes; lane < work->lanes + work->lane_count; lane++) {
        if (wiring_uses_rings(work->kind))
            lane->event =
                lane == work->lanes ? start_collective_event(work, member) : work->lanes->event;
        else if (lane->output)
            lane->event = start_p2p_event(work, member, true, (int)lane->output->wire->to);
        else
            lane->event = start_p2p_event(work, member, false, (int)lane->input->wire->from);
    }
}

void work_stop_events(const struct work *work, const struct member *member)
{
    for (size_t i = 0; i < work->lane_count; i++) {
        if (i == 0 || !wiring_uses_rings(work->kind))
            session_stop_event(&member->session, work->lanes[i].event);
    }
    for (int i = 0; i < 2; i++)
        session_stop_event(&member->session, work->self_events[i]);
    session_stop_event(&member->session, work->group_event);
}

void work_start_transfers(struct work *work)
{
    for (struct lane *lane = work->lanes; lane < work->lanes + work->lane_count; lane++) {
        transfer_start(&lane->receive, lane->input, kernel_receives(&lane->kernel), lane->event);
        transfer_start(&lane->send, lane->output, kernel_sends(&lane->kernel), lane->event);
    }
}

/*
 * NCCL's proxy spins, so a gate may open at any point of its round. Ours sleeps between rounds, so
 * the lanes take turns to go first, or the first would get all that the gate lets through.
 */
bool work_advance(struct work *work, bool *moved, struct error *error)
{
    const size_t first = work->first_lane;

    for (size_t i = 0; i < work->lane_count; i++) {
        struct lane *lane = &work->lanes[(first + i) % work->lane_count];
        const uint64_t transmitted = lane->send.transmitted;

        if (!transfer_advance(&lane->receive, moved, error) ||
            !kernel_advance(&lane->kernel, moved, error) ||
            !transfer_advance(&lane->send, moved, error))
            return error_wrap(error, "%s: ", collective_name(work->kind));
        if (lane->send.transmitted > transmitted)
            work->first_lane = first + i + 1;
    }
    return true;
}

bool work_is_done(const struct work *work)
{
    for (const struct lane *lane = work->lanes; lane < work->lanes + work->lane_count; lane++) {
        if (!kernel_is_done(&lane->kernel) || !transfer_is_done(&lane->send) ||
            !transfer_is_done(&lane->receive))
            return false;
    }
    return true;
}
