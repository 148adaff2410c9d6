#include "tests/support/training/pages.h"

#include <math.h>

/* The coarse clock's, with which the plugin times gaps. */
#define TICK_NS (4 * MILLISECOND_NS)

#define TAIL_BYTES (512 * 1024)
#define TAIL_JITTER 0.1

void model_page_open(struct model_rank *rank)
{
    for (struct model_seat *seat = rank->seats; seat < rank->seats + MODEL_ROLES; seat++) {
        if (seat == &rank->seats[WITH_NEXT] && rank->seats[WITH_PREVIOUS].group)
            seat->slot = rank->seats[WITH_PREVIOUS].slot;
        else if (seat->group)
            seat->slot = page_open_slot(rank->page, seat->communicator, seat->number,
                                        seat->communicator_size, 0);
    }
}

void model_page_close(const struct model_rank *rank)
{
    for (uint32_t i = 0; i < rank->page->slot_count; i++)
        page_close_slot(&rank->page->slots[i]);
}

static struct page_peer *find_peer(const struct model_seat *seat, uint32_t rank, uint16_t channel)
{
    struct page_progress *progress = &seat->slot->progress;

    /* Entry 0 means nothing. */
    if (seat->rank->job->spec.hides_progress)
        return &progress->peers[0];
    for (uint32_t i = 1; i <= progress->peer_count; i++) {
        if (progress->peers[i].rank == rank && progress->peers[i].channel == channel)
            return &progress->peers[i];
    }
    progress->peers[++progress->peer_count] = (struct page_peer){.rank = rank, .channel = channel};
    return &progress->peers[progress->peer_count];
}

static void note_launch(const struct model_seat *seat, const struct model_operation *operation)
{
    struct page_progress *progress = &seat->slot->progress;
    const struct model_group *group = seat->group;

    if (group->is_ring) {
        progress->launches[progress->launch_count++ % PAGE_LAUNCHES] =
            (struct page_launch){model_host_time_ns(seat->rank, operation->launched_ns),
                                 launch_shape(operation->kind, operation->bytes)};
        return;
    }
    for (uint32_t i = 0; i < group->size; i++) {
        if (group->seats[i] == seat)
            continue;

        struct page_peer *peer = find_peer(seat, group->seats[i]->number, PEER_LAUNCHES);

        peer->offered += operation->sends;
        peer->posted += operation->receives;
    }
}

/* The proxy posts receives without waiting for the GPU. */
static void start_proxy(const struct model_seat *seat, const struct model_operation *operation)
{
    for (size_t i = 0; operation->sends && i < seat->out.count; i++) {
        struct model_connection *connection = seat->out.items[i];

        if (!connection->sender)
            connection->sender = find_peer(seat, connection->to->number, connection->channel);
    }
    for (size_t i = 0; operation->receives && i < seat->in.count; i++) {
        struct model_connection *connection = seat->in.items[i];

        if (!connection->receiver)
            connection->receiver = find_peer(seat, connection->from->number, connection->channel);
        connection->launched += model_chunks(operation);
    }
}

static void count(struct model_seat *seat, const struct model_operation *operation)
{
    struct model_rank *rank = seat->rank;

    seat->slot->counters.collectives++;
    seat->slot->counters.collective_bytes += operation->sends ? operation->bytes : 0;
    rank->has_rung |= rank->page->agent_asleep != 0;
    rank->page->agent_asleep = false;
    start_proxy(seat, operation);
}

void model_page_launch(struct model_seat *seat, const struct model_operation *operation)
{
    const struct model_spec *spec = &seat->rank->job->spec;

    if (spec->is_graphed)
        return;
    if (!spec->hides_progress)
        note_launch(seat, operation);
    count(seat, operation);
}

static int64_t coarse_ns(const struct model_rank *rank, int64_t time_ns)
{
    return model_host_time_ns(rank, time_ns) / TICK_NS * TICK_NS;
}

static void end_gap(struct page_gpu *gpu, int64_t now_ns)
{
    const int64_t gap_ns = gpu->used_ns > 0 && gpu->used_ns < now_ns ? now_ns - gpu->used_ns : 0;

    gpu->used_ns = now_ns;
    gpu->gap_count++;
    gpu->gaps_ns += (uint64_t)gap_ns;
    if (gap_ns == 0 || gap_ns < gpu->longest_gap_ns)
        return;
    gpu->at_longest = (struct gap_totals){now_ns, gpu->gap_count, gpu->gaps_ns};
    gpu->longest_gap_ns = gap_ns;
}

static bool is_sending(const struct model_seat *seat)
{
    return seat->running->sends && seat->out.count > 0;
}

static void publish(struct model_seat *seat, enum page_event_type type, int64_t time_ns)
{
    const struct model_operation *operation = seat->running;

    if (!seat->rank->job->spec.publishes_events || !is_sending(seat) || !model_is_large(operation))
        return;

    const uint8_t kind = (uint8_t)(seat->group->is_ring ? operation->kind : COLLECTIVE_SENDRECV);
    struct page_event events[16] = {{.type = (uint8_t)type,
                                     .kind = kind,
                                     .id = random_mix(seat->communicator, seat->begun_count),
                                     .bytes = operation->bytes,
                                     .time_ns = model_host_time_ns(seat->rank, time_ns)}};
    uint32_t event_count = 1;

    for (size_t i = 0; type == PAGE_READY && i < seat->out.count; i++)
        events[event_count++] =
            (struct page_event){.type = PAGE_SEND,
                                .kind = kind,
                                .channel = (uint8_t)seat->out.items[i]->channel,
                                .peer = seat->out.items[i]->to->number,
                                .nics = UINT64_C(1) << model_nic(seat->rank),
                                .bytes = model_connection_bytes(seat, operation)};
    page_publish(seat->slot, events, event_count);
    seat->rank->has_rung = true;
}

void model_page_begin(struct model_seat *seat, int64_t time_ns)
{
    const struct model_rank *rank = seat->rank;

    /* The proxy hears of a graph's collective when the GPU gets to it. */
    if (rank->job->spec.is_graphed)
        count(seat, seat->running);
    if (is_sending(seat) && !rank->job->spec.hides_progress)
        end_gap(&rank->page->gpus[0], coarse_ns(rank, time_ns));
    publish(seat, PAGE_READY, time_ns);
}

static void end_tail(const struct model_connection *connection, struct random *random)
{
    const double noise = model_between(random, 1 - 2 * TAIL_JITTER, 1 + 2 * TAIL_JITTER);

    connection->sender->all_tails_bytes += TAIL_BYTES;
    connection->sender->all_tails_ns +=
        (uint64_t)(TAIL_BYTES * 8e9 / MODEL_NIC_BPS * connection->slowness * noise);
}

void model_page_end(struct model_seat *seat, int64_t time_ns)
{
    struct model_rank *rank = seat->rank;
    const bool is_receiving = seat->running->receives && seat->in.count > 0;

    if ((is_sending(seat) || is_receiving) && !rank->job->spec.hides_progress)
        rank->page->gpus[0].used_ns = coarse_ns(rank, time_ns);
    if (!is_sending(seat))
        return;
    for (size_t i = 0; model_is_large(seat->running) && i < seat->out.count; i++) {
        if (isfinite(seat->out.items[i]->slowness))
            end_tail(seat->out.items[i], &rank->random);
    }
    seat->slot->counters.held_ns += (uint64_t)seat->group->held_ns;
    publish(seat, PAGE_DONE, time_ns);
}

static void write_sends(struct model_connection *connection)
{
    const struct model_seat *seat = connection->from;
    uint64_t bytes = connection->finished_bytes;

    if (seat->running)
        bytes += model_connection_bytes(seat, seat->running) *
                 (connection->completed - connection->finished) / model_chunks(seat->running);
    seat->slot->counters.sent_bytes += bytes - connection->counted_bytes;
    connection->counted_bytes = bytes;
    connection->sender->offered = connection->offered;
    connection->sender->completed = connection->completed;
}

void model_page_write_chunks(const struct model_seat *seat)
{
    for (size_t i = 0; i < seat->out.count; i++) {
        if (seat->out.items[i]->sender)
            write_sends(seat->out.items[i]);
    }
    for (size_t i = 0; i < seat->in.count; i++) {
        const struct model_connection *connection = seat->in.items[i];

        if (!connection->receiver)
            continue;
        connection->receiver->posted = connection->posted;
        connection->receiver->arrived = connection->arrived;
        connection->receiver->consumed = connection->consumed;
    }
}
