#include "agent/position.h"

#include "common/base/random.h"

/* A launch's time that is further than this from another's is garbage, or no longer matters. */
#define MAX_LAUNCH_AGE_NS (SECOND_NS * 3600 * 24 * 365)

uint32_t position_peer_count(const struct rank *rank)
{
    /* Pairs with the release after an entry is written. */
    const uint32_t count = load_acquire(&rank->slot->progress.peer_count);

    return count < PAGE_PEERS ? count : PAGE_PEERS - 1;
}

uint64_t position_launch_count(const struct rank *rank)
{
    /* Pairs with the release after a launch is written. */
    return load_acquire(&rank->slot->progress.launch_count);
}

static struct report_peer read_peer(const struct page_peer *peer)
{
    return (struct report_peer){.rank = load_relaxed(&peer->rank),
                                .channel = load_relaxed(&peer->channel),
                                .is_relaying = load_relaxed(&peer->is_relaying),
                                .offered = load_relaxed(&peer->offered),
                                .completed = load_relaxed(&peer->completed),
                                .posted = load_relaxed(&peer->posted),
                                .arrived = load_relaxed(&peer->arrived),
                                .consumed = load_relaxed(&peer->consumed)};
}

uint64_t position_activity(const struct rank *rank)
{
    const struct page_counters *counters = &rank->counters;
    const uint32_t peer_count = position_peer_count(rank);
    uint64_t sum = position_launch_count(rank) + counters->collectives + counters->sent_bytes +
                   counters->held_ns;

    for (uint32_t i = 1; i <= peer_count; i++) {
        const struct report_peer peer = read_peer(&rank->slot->progress.peers[i]);

        sum += (uint64_t)peer.offered + peer.completed + peer.posted + peer.arrived + peer.consumed;
    }
    return sum;
}

static int64_t launch_time_ns(const struct rank *rank, uint64_t number)
{
    return clock_later(load_relaxed(&rank->slot->progress.launches[number % PAGE_LAUNCHES].time_ns),
                       0);
}

struct page_launch position_launch(const struct rank *rank, uint64_t number)
{
    return (struct page_launch){
        launch_time_ns(rank, number),
        load_relaxed(&rank->slot->progress.launches[number % PAGE_LAUNCHES].shape)};
}

static struct report_launch describe_launch(const struct rank *rank, uint64_t number,
                                            int64_t now_ns)
{
    const struct page_launch launch = position_launch(rank, number);

    return (struct report_launch){launch.shape, clock_later(now_ns - launch.time_ns, 0)};
}

/* As many as are wanted, or none if the rank's tenant has filled its share of the report. */
static uint32_t count_listed(const struct rank *rank, struct report_position *position,
                             struct outbox *outbox, uint64_t wanted)
{
    if (wanted == 0 || outbox_take_details(outbox, rank->member->key.tenant, wanted))
        return (uint32_t)wanted;
    position->is_unsure = true;
    return 0;
}

static bool add_launches(const struct rank *rank, struct report_position *position,
                         struct outbox *outbox, int64_t now_ns)
{
    const uint64_t count = position_launch_count(rank);
    const uint64_t kept = count < PAGE_LAUNCHES ? count : PAGE_LAUNCHES;
    const bool is_whole = (position->details & DETAIL_LAUNCHES) || kept < PROGRESS_USUAL_LAUNCHES;
    const uint64_t listed =
        count_listed(rank, position, outbox, is_whole ? kept : PROGRESS_USUAL_LAUNCHES);
    struct report_launch *launches = arena_allocate(&outbox->arena, listed, sizeof *launches);

    if (!launches)
        return false;
    for (uint64_t back = kept; back > 0; back--) {
        const struct report_launch launch = describe_launch(rank, count - back, now_ns);

        position->digest = random_mix(position->digest, launch.shape);
        if (back <= listed)
            launches[listed - back] = launch;
    }
    position->launch_count = count;
    position->launches = launches;
    position->launch_list_count = listed;
    return true;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

bool position_fill_track(const struct rank *rank, struct report_track *track, struct arena *arena,
                         int64_t now_ns)
{
    const uint64_t count = position_launch_count(rank);
    const uint64_t listed =
        smaller(smaller(count, rank->member->wanted_launches), TIMELINE_TRACK_LAUNCHES);
    struct report_launch *launches = arena_allocate(arena, listed, sizeof *launches);

    if (!launches)
        return false;
    for (uint64_t i = 0; i < listed; i++)
        launches[i] = describe_launch(rank, count - listed + i, now_ns);

    /* The rank may have launched more meanwhile, over the oldest that were read. */
    const uint64_t intact =
        smaller(listed, TIMELINE_TRACK_LAUNCHES -
                            smaller(position_launch_count(rank) - count, TIMELINE_TRACK_LAUNCHES));

    track->launch_count = count;
    track->launches = launches + (listed - intact);
    track->launch_list_count = intact;
    return true;
}

/* The sender adds this for each send, and the receiver takes it off again. */
static uint64_t pair_weight(uint32_t sender, uint32_t receiver)
{
    return random_mix(sender, receiver) | 1;
}

static void summarise_peer(const struct report_peer *peer, struct report_position *position,
                           struct report_neighbour *neighbours)
{
    if (peer->channel != PEER_LAUNCHES) {
        position->has_network = true;
        position->is_in_network |=
            peer->offered != peer->completed || peer->posted != peer->consumed;
        return;
    }
    position->p2p_balance += peer->offered * pair_weight(position->rank, peer->rank) -
                             peer->posted * pair_weight(peer->rank, position->rank);
    if (position->neighbour_count < PROGRESS_MAX_NEIGHBOURS)
        neighbours[position->neighbour_count].rank = peer->rank;
    position->neighbour_count++;
}

static bool add_peers(const struct rank *rank, struct report_position *position,
                      struct outbox *outbox)
{
    const uint32_t count = position_peer_count(rank);
    const uint32_t listed =
        count_listed(rank, position, outbox, position->details & DETAIL_PEERS ? count : 0);
    struct report_peer *peers = arena_allocate(&outbox->arena, listed, sizeof *peers);
    struct report_neighbour *neighbours =
        arena_allocate(&outbox->arena, PROGRESS_MAX_NEIGHBOURS, sizeof *neighbours);

    if (!peers || !neighbours)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct report_peer peer = read_peer(&rank->slot->progress.peers[i + 1]);

        summarise_peer(&peer, position, neighbours);
        if (i < listed)
            peers[i] = peer;
    }
    if (position->neighbour_count > PROGRESS_MAX_NEIGHBOURS)
        position->neighbour_count = 0;
    position->neighbours = neighbours;
    position->peers = peers;
    position->peer_count = listed;
    return true;
}

void position_report(const struct rank *rank, uint64_t worker, bool is_closed,
                     struct outbox *outbox, int64_t now_ns)
{
    const struct page_progress *progress = &rank->slot->progress;
    struct report_position position = {
        .member = rank->member->id,
        .worker = worker,
        .rank = rank->number,
        .is_closed = is_closed,
        .is_unsure = load_relaxed(&progress->has_unsure_launches) ||
                     load_relaxed(&progress->lacks_peers) ||
                     load_relaxed(&rank->slot->generation) != rank->generation,
        .details = rank->member->wanted_details,
    };

    if (add_launches(rank, &position, outbox, now_ns) && add_peers(rank, &position, outbox))
        OUTBOX_ADD(outbox, positions, position);
    else
        outbox->is_incomplete = true;
}

static void add_lags(struct member *member, uint64_t number)
{
    int64_t first_ns = NEVER_NS;

    for (const struct rank *rank = member->ranks; rank; rank = rank->next)
        first_ns = clock_earlier(first_ns, launch_time_ns(rank, number));
    for (struct rank *rank = member->ranks; rank; rank = rank->next) {
        const int64_t lag_ns = clock_later(launch_time_ns(rank, number) - first_ns, 0);

        rank->progress.lag_ns = clock_earlier(
            rank->progress.lag_ns + clock_earlier(lag_ns, MAX_LAUNCH_AGE_NS), MAX_LAUNCH_AGE_NS);
    }
}

void position_measure_lags(struct member *member)
{
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;

    if (member->kind != STREAM_COLLECTIVES || !member->ranks || !member->ranks->next)
        return;
    for (const struct rank *rank = member->ranks; rank; rank = rank->next) {
        const uint64_t count = position_launch_count(rank);

        lowest = count < lowest ? count : lowest;
        highest = count > highest ? count : highest;
    }

    /* The older half of a ring may be overwritten while we read. */
    const uint64_t oldest = highest > PAGE_LAUNCHES / 2 ? highest - PAGE_LAUNCHES / 2 : 0;

    for (uint64_t number = member->lagged_count > oldest ? member->lagged_count : oldest;
         number < lowest; number++)
        add_lags(member, number);
    member->lagged_count = lowest;
}
