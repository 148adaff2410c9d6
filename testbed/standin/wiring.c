#include "testbed/standin/wiring.h"

#include "common/base/array.h"
#include "testbed/shared.h"

#include <stdlib.h>

bool wiring_uses_rings(enum collective_kind kind)
{
    return kind != COLLECTIVE_ALLTOALL && kind != COLLECTIVE_SENDRECV;
}

bool wiring_pairs(enum collective_kind kind, uint32_t from, uint32_t to)
{
    return kind == COLLECTIVE_ALLTOALL ? from != to : kind == COLLECTIVE_SENDRECV && to == from + 1;
}

uint32_t wiring_host(const struct scenario_job *job, uint32_t group, uint32_t set, uint32_t rank)
{
    const struct rank_group *ranks = &job->groups[group];

    return ranks->ranks[set * ranks->set_size + rank] / job->gpus_per_host;
}

static bool share_host(const struct scenario_job *job, const struct wire *wire, uint32_t a,
                       uint32_t b)
{
    return wiring_host(job, wire->group, wire->set, a) ==
           wiring_host(job, wire->group, wire->set, b);
}

static bool add_wire(struct wiring *wiring, const struct scenario_job *job, struct wire wire)
{
    if (!ARRAY_RESERVE(wiring->wires, wiring->wire_capacity, wiring->wire_count + 1))
        return false;
    if (share_host(job, &wire, wire.from, wire.to))
        wire.fifo = shared_create(fifo_bytes(wiring->chunk_bytes));
    else
        wire.rendezvous = shared_create(sizeof *wire.rendezvous);
    if (wire.fifo)
        wire.fifo->slot_words = wiring->chunk_bytes / sizeof(uint32_t);
    wiring->wires[wiring->wire_count++] = wire;
    return wire.fifo || wire.rendezvous;
}

/* Each channel rotates the ranks within a host, so that all of them use the network. */
static uint32_t rank_at(const struct scenario_job *job, const struct wire *wire, uint32_t position)
{
    uint32_t first = position;
    uint32_t end = position + 1;

    while (first > 0 && share_host(job, wire, first - 1, position))
        first--;
    while (end < job->groups[wire->group].set_size && share_host(job, wire, end, position))
        end++;
    return first + (position - first + wire->channel) % (end - first);
}

static bool lay_rings(struct wiring *wiring, const struct scenario_job *job, struct wire wire,
                      uint32_t channels)
{
    const uint32_t size = job->groups[wire.group].set_size;

    wire.is_ring = true;
    for (wire.channel = 0; wire.channel < channels; wire.channel++) {
        for (wire.position = 0; wire.position < size; wire.position++) {
            wire.from = rank_at(job, &wire, wire.position);
            wire.to = rank_at(job, &wire, (wire.position + 1) % size);
            if (!add_wire(wiring, job, wire))
                return false;
        }
    }
    return true;
}

static bool needs_rings(const struct scenario_job *job, uint32_t group)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        if (job->traffic[i].group == group && wiring_uses_rings(job->traffic[i].kind))
            return true;
    }
    return false;
}

static bool needs_pair(const struct scenario_job *job, const struct wire *wire)
{
    for (size_t i = 0; i < job->traffic_count; i++) {
        if (job->traffic[i].group == wire->group &&
            wiring_pairs(job->traffic[i].kind, wire->from, wire->to))
            return true;
    }
    return false;
}

static bool lay_pairs(struct wiring *wiring, const struct scenario_job *job, struct wire wire)
{
    const uint32_t size = job->groups[wire.group].set_size;

    for (wire.from = 0; wire.from < size; wire.from++) {
        for (wire.to = 0; wire.to < size; wire.to++) {
            if (needs_pair(job, &wire) && !add_wire(wiring, job, wire))
                return false;
        }
    }
    return true;
}

bool wiring_lay(struct wiring *wiring, const struct scenario_job *job,
                const struct rank_options *options)
{
    wiring->chunk_bytes = options->chunk_bytes;
    for (struct wire wire = {0}; wire.group < job->group_count; wire.group++) {
        const struct rank_group *group = &job->groups[wire.group];
        const uint32_t channels = needs_rings(job, wire.group) ? options->channels : 0;

        for (wire.set = 0; group->set_size > 1 && wire.set < group->set_count; wire.set++) {
            if (!lay_rings(wiring, job, wire, channels) || !lay_pairs(wiring, job, wire))
                return false;
        }
    }
    return true;
}

void wiring_clear(struct wiring *wiring)
{
    for (size_t i = 0; i < wiring->wire_count; i++) {
        shared_destroy(wiring->wires[i].fifo, fifo_bytes(wiring->chunk_bytes));
        shared_destroy(wiring->wires[i].rendezvous, sizeof(struct rendezvous));
    }
    free(wiring->wires);
    *wiring = (struct wiring){0};
}
