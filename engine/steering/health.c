#include "engine/steering/health.h"

#include "engine/steering/connection.h"
#include "engine/steering/links.h"

#include <math.h>
#include <string.h>

/* Linux counts a socket's busy time in ticks of up to 10 ms. */
#define MIN_BUSY_NS (50 * MILLISECOND_NS)
#define TICK_NS (10 * MILLISECOND_NS)

/* Slow is below this part of the fastest subflow, for so many intervals in a row. */
#define SLOW_BELOW 0.6
#define SLOW_INTERVALS 3

/* A link is blamed after so long in two intervals or more; tentatively, after twice as long. */
#define MIN_SLOW_NS (700 * MILLISECOND_NS)

/*
 * A link explains a subflow's wait if its traffic would fill it for this part of that time. Where
 * only its NICs are known, they must explain nearly all.
 */
#define EXPLAINING 0.6
#define EXPLAINING_AT_NICS 0.85

/*
 * Hosts report at times of their own. So a link is judged by the most that it has carried in this
 * time, and not within as long of a change among the connections at its leaves.
 */
#define LAG_NS SECOND_NS

/*
 * A subflow is also slow when its acknowledgements wait on a slow link in the other direction. So a
 * link is cleared if another subflow has meanwhile gone so much faster than all its traffic does.
 */
#define CLEARING_SPEED 1.4

/* A slow link is planned with at least this part of its capacity. */
#define MIN_HEALTH 0.05

/*
 * It is tried again after the first time, which grows whenever it turns out to be slow still. Where
 * acknowledgements may be the cause, it is tried again after a brief one.
 */
#define BRIEF_SLOW_NS (2 * SECOND_NS)
#define FIRST_SLOW_NS (30 * SECOND_NS)
#define MAX_SLOW_NS (1800 * SECOND_NS)
#define SLOW_GROWTH 4

#define FIRST_RANDOM_PORT_WAIT_NS SECOND_NS
#define MAX_RANDOM_PORT_WAIT_NS (600 * SECOND_NS)
#define RANDOM_PORT_WAIT_GROWTH 2

static bool is_slow(const struct steering_link *link, int64_t now_ns)
{
    return now_ns < link->slow_until_ns;
}

struct link_terms health_terms(const struct steering_link *link, const struct steering_job *job,
                               int64_t now_ns)
{
    const bool is_believed = link->blamer == BLAMED_BY_MANY || link->blamer == job->serial;

    return (struct link_terms){
        .nominal_bps = link->capacity_bps,
        .capacity_bps = is_slow(link, now_ns) && is_believed ? link->slow_bps : link->capacity_bps,
        .is_barred = is_slow(link, now_ns) && !is_believed};
}

static void clear(struct steering *steering, struct steering_link *link)
{
    link->slow_until_ns = link->slow_for_ns = 0;
    steering->health_version++;
}

static void note_speed(struct steering *steering, struct steering_link *link, double bps,
                       int64_t now_ns)
{
    if (link->carried_bps >= link->carried.bps || now_ns - link->carried.at_ns > LAG_NS)
        link->carried = (struct high_water){link->carried_bps, now_ns};
    if (link->slow_for_ns > 0 && SLOW_BELOW * bps > link->slow_bps)
        clear(steering, link);
}

/* All that may have crossed the link at a place in a path, in the latest intervals. */
static double carried_bps(const struct steering *steering,
                          const struct steered_connection *connection,
                          const struct subflow *subflow, const uint32_t *link)
{
    const uint32_t pool = connection->ends[END_SENDER_POOL + (link - subflow->path.links) % 2];

    return steering->links[*link].carried_bps +
           (pool != NO_LINK ? steering->links[pool].carried_bps : 0);
}

static bool is_explained(const struct steering *steering,
                         const struct steered_connection *connection, const struct subflow *subflow,
                         double busy)
{
    const bool is_known = subflow->path.links[0] != NO_LINK;
    const double needed = (is_known ? EXPLAINING : EXPLAINING_AT_NICS) * busy;

    for (int end = END_SENDER_NIC; end <= END_RECEIVER_NIC; end++) {
        const struct steering_link *nic = &steering->links[connection->ends[end]];

        if (connection->ends[end] != NO_LINK && nic->carried_bps >= needed * nic->capacity_bps)
            return true;
    }
    FOR_EACH_LINK(link, &subflow->path) {
        const double bps = connection->is_contradicted
                               ? steering->links[*link].carried_bps + subflow->carried_bps
                               : carried_bps(steering, connection, subflow, link);

        if (bps >= needed * steering->links[*link].capacity_bps)
            return true;
    }
    return false;
}

/*
 * A fault that turns up on a second uplink may have left the first, and to avoid them all would
 * crowd the rest. So those that have been found slow only once are tried again.
 */
static void retry_others(struct steering *steering, const struct steering_link *blamed,
                         int64_t now_ns)
{
    for (struct steering_link *link = steering->links;
         link < steering->links + steering->link_count; link++) {
        if (link->leaf == blamed->leaf && link->hop != blamed->hop &&
            link->slow_for_ns == FIRST_SLOW_NS &&
            link->slow_until_ns < now_ns + FIRST_SLOW_NS - LAG_NS)
            link->slow_until_ns = 0;
    }
}

static void blame(struct steering *steering, struct steering_link *link, double bps,
                  bool is_tentative, const struct steering_job *job, int64_t now_ns)
{
    const bool is_new = !is_slow(link, now_ns);
    const uint64_t blamer = is_new || link->blamer == job->serial ? job->serial : BLAMED_BY_MANY;

    if (is_new && !is_tentative)
        retry_others(steering, link, now_ns);
    if (is_new && is_tentative && link->slow_for_ns == 0) {
        link->slow_for_ns = BRIEF_SLOW_NS;
    } else if (is_new || (!is_tentative && link->slow_for_ns == BRIEF_SLOW_NS)) {
        link->slow_for_ns =
            clock_earlier(clock_later(SLOW_GROWTH * link->slow_for_ns, FIRST_SLOW_NS), MAX_SLOW_NS);
    }
    link->slow_until_ns = now_ns + link->slow_for_ns;
    steering->health_version += is_new || blamer != link->blamer;
    link->blamer = blamer;
    link->slow_bps = fmax(bps, MIN_HEALTH * link->capacity_bps);
}

static void contradict(struct steering *steering, struct steered_connection *connection,
                       bool is_contradicted, int64_t now_ns)
{
    connection_unpost(steering, connection);
    connection->is_contradicted = is_contradicted;
    connection_post(steering, connection);
    connection->pattern->has_new_paths = true;
    connection->pattern->job->is_suspect |= is_contradicted;
    connection_note_change(steering, connection, now_ns);
}

static bool crosses(const struct subflow *subflow, uint32_t number)
{
    FOR_EACH_LINK(link, &subflow->path) {
        if (*link == number)
            return true;
    }
    return false;
}

/* Clears the links that it has left in vain. Returns whether there are any. */
static bool retract(struct steering *steering, struct steered_connection *connection,
                    const struct subflow *subflow)
{
    for (size_t i = 0; i < PATH_HOPS; i++) {
        if (crosses(subflow, connection->blamed[i]))
            return false;
    }
    for (size_t i = 0; i < PATH_HOPS && connection->blamed[i] != NO_LINK; i++) {
        struct steering_link *link = &steering->links[connection->blamed[i]];

        if (link->blamer == connection->pattern->job->serial)
            clear(steering, link);
    }
    return connection->blamed[0] != NO_LINK;
}

/* Whether the sums on its links can be relied on, and leave its wait unexplained. */
static bool is_evidence_settled(const struct steering *steering,
                                const struct steered_connection *connection,
                                const struct subflow *subflow, double busy, int64_t now_ns)
{
    for (int end = END_SENDER_POOL; end < ENDS; end++) {
        if (now_ns < steering->links[connection->ends[end]].unsettled_ns + LAG_NS)
            return false;
    }
    FOR_EACH_LINK(number, &subflow->path) {
        const struct steering_link *link = &steering->links[*number];

        if (link->carried.bps >= EXPLAINING * busy * link->capacity_bps)
            return false;
    }
    return true;
}

/* The receiver's uplink to the switch by which the subflow comes. A bad cable slows both. */
static const struct steering_link *way_back(const struct steering *steering,
                                            const struct steered_connection *connection,
                                            const struct subflow *subflow)
{
    const uint32_t leaf = steering->links[connection->ends[END_RECEIVER_POOL]].leaf;
    const uint64_t hop = steering->links[subflow->path.links[0]].hop;

    return &steering->links[links_look_up_uplink(steering, leaf, hop)];
}

/* Whether something is slow among the receiver's uplinks, which acknowledgements may take. */
static bool may_await_acknowledgements(const struct steering *steering,
                                       const struct steered_connection *connection, int64_t now_ns)
{
    const uint32_t leaf = steering->links[connection->ends[END_RECEIVER_POOL]].leaf;

    return now_ns < steering->links[links_look_up_uplink(steering, leaf, 0)].suspected_until_ns;
}

/* To agree that a link or its cable is slow takes less evidence than to be the first to say so. */
static void judge_links(struct steering *steering, struct steered_connection *connection,
                        const struct subflow *subflow, double busy, int64_t now_ns)
{
    const struct steering_link *back = way_back(steering, connection, subflow);
    const bool is_cable_slow = is_slow(back, now_ns) && back->slow_for_ns > BRIEF_SLOW_NS;
    const bool is_tentative = !is_cable_slow && now_ns >= back->suspected_until_ns &&
                              may_await_acknowledgements(steering, connection, now_ns);
    const bool is_settled = subflow->slow_count > 1 &&
                            now_ns - subflow->slow_since_ns >= (1 + is_tentative) * MIN_SLOW_NS &&
                            is_evidence_settled(steering, connection, subflow, busy, now_ns);
    uint32_t blamed[PATH_HOPS] = {0};
    const uint64_t version = steering->health_version;
    size_t count = 0;

    if (is_settled && !is_tentative && retract(steering, connection, subflow)) {
        contradict(steering, connection, true, now_ns);
        return;
    }
    FOR_EACH_LINK(number, &subflow->path) {
        struct steering_link *link = &steering->links[*number];
        const double shown_bps = carried_bps(steering, connection, subflow, number) / busy;
        const bool is_cleared =
            link->fast_ns >= subflow->slow_since_ns && link->fast_bps > CLEARING_SPEED * shown_bps;

        if (is_cleared)
            continue;
        link->suspected_until_ns = now_ns + LAG_NS;
        steering->links[connection->ends[END_SENDER_POOL]].suspected_until_ns = now_ns + LAG_NS;
        if (!is_settled && !is_cable_slow && !is_slow(link, now_ns))
            continue;
        blame(steering, link, shown_bps, is_tentative, connection->pattern->job, now_ns);
        blamed[count++] = *number;
    }
    if (count > 0)
        memcpy(connection->blamed, blamed, sizeof blamed);
    if (steering->health_version != version)
        connection_note_change(steering, connection, now_ns);
}

static bool has_slow_subflow(const struct steered_connection *connection)
{
    FOR_EACH_SUBFLOW(subflow, connection) {
        if (subflow->slow_count > 0)
            return true;
    }
    return false;
}

static void judge(struct steering *steering, struct steered_connection *connection,
                  struct subflow *subflow, const struct report_rate *rate, int64_t now_ns)
{
    const double busy = fmin((double)rate->busy_ns / (double)rate->interval_ns, 1);
    const double bps = fmin(8 * (double)rate->bytes / clock_seconds(rate->busy_ns + TICK_NS),
                            steering->links[connection->ends[END_SENDER_NIC]].capacity_bps);

    connection->pattern->top_bps = fmax(connection->pattern->top_bps, bps);

    const bool is_fast = bps >= SLOW_BELOW * connection->pattern->top_bps;

    FOR_EACH_LINK(number, &subflow->path) {
        struct steering_link *link = &steering->links[*number];

        if (!subflow_is_known(connection, subflow))
            break;
        note_speed(steering, link, bps, now_ns);
        link->fast_bps = is_fast ? bps : link->fast_bps;
        link->fast_ns = is_fast ? now_ns - rate->interval_ns : link->fast_ns;
    }
    if (!is_fast && rate->busy_ns < MIN_BUSY_NS)
        return;
    if (!is_fast && !is_explained(steering, connection, subflow, busy)) {
        if (subflow->slow_count++ == 0)
            subflow->slow_since_ns = now_ns - rate->interval_ns;
        if (subflow_is_known(connection, subflow))
            judge_links(steering, connection, subflow, busy, now_ns);
        return;
    }
    subflow->slow_count = 0;
    if (has_slow_subflow(connection))
        return;
    memset(connection->blamed, 0, sizeof connection->blamed);
    if (connection->is_contradicted && now_ns >= connection->random_port_ns + FIRST_SLOW_NS)
        contradict(steering, connection, false, now_ns);
}

void steering_note_rate(struct steering *steering, struct steered_connection *connection,
                        const struct report_rate *rate, int64_t now_ns)
{
    if (rate->interval_ns <= 0)
        return;

    const double interval_s = clock_seconds(rate->interval_ns);
    const double bps = fmin(8 * (double)rate->bytes / interval_s,
                            steering->links[connection->ends[END_SENDER_NIC]].capacity_bps);

    if (connection->pattern)
        connection->pattern->sent_bytes += bps / 8 * interval_s;
    if (connection->is_moving && rate->bytes > 0)
        connection_unsettle(steering, connection, now_ns);
    if (connection->is_moving || rate->subflow >= connection->subflow_count)
        return;
    connection_unpost(steering, connection);
    connection->subflows[rate->subflow].carried_bps = bps;
    connection_post(steering, connection);
    if (connection->pattern && rate->bytes > 0 && connection->knowledge != PATHS_PROBING)
        judge(steering, connection, &connection->subflows[rate->subflow], rate, now_ns);
}

/* Of two subflows that collide, only one need move. */
void health_randomise_ports(struct steering *steering, struct steered_connection *connection,
                            int64_t now_ns)
{
    struct steered_path paths[MAX_SUBFLOWS];
    bool is_changed = false;

    if (connection->mobility == MOBILITY_FIXED || connection->is_moving ||
        connection_can_choose(connection) || now_ns < connection->random_port_ns)
        return;
    for (uint32_t i = 0; i < connection->subflow_count; i++) {
        struct subflow *subflow = &connection->subflows[i];

        paths[i] = subflow->path;
        if (subflow->slow_count < SLOW_INTERVALS)
            continue;
        subflow->slow_count--;
        if (random_next(&steering->random) % 2 == 0)
            continue;
        paths[i] = (struct steered_path){.port = steered_port_of(random_next(&steering->random))};
        is_changed = true;
    }
    if (!is_changed)
        return;
    connection->random_port_wait_ns =
        clock_earlier(clock_later(RANDOM_PORT_WAIT_GROWTH * connection->random_port_wait_ns,
                                  FIRST_RANDOM_PORT_WAIT_NS),
                      MAX_RANDOM_PORT_WAIT_NS);
    connection->random_port_ns = now_ns + connection->random_port_wait_ns;
    connection_move(steering, connection, paths, connection->subflow_count);
}

bool steering_next_slow_link(const struct steering *steering, size_t *cursor, int64_t now_ns,
                             struct slow_link *link)
{
    while (*cursor < steering->link_count) {
        const struct steering_link *each = &steering->links[(*cursor)++];

        if (is_slow(each, now_ns)) {
            *link = (struct slow_link){each->leaf, each->hop, each->slow_bps, each->capacity_bps};
            return true;
        }
    }
    return false;
}
