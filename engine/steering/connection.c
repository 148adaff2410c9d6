#include "engine/steering/connection.h"

#include "common/base/array.h"
#include "engine/steering/links.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The hosts of a job report at about the same time, and one review answers them all. */
#define BATCH_NS (10 * MILLISECOND_NS)

static void add_loads(struct steering *steering, const struct steered_connection *connection,
                      int sign)
{
    struct steering_link *links = steering->links;

    FOR_EACH_SUBFLOW(subflow, connection) {
        const double part = sign / (double)connection->subflow_count;
        const bool is_known = subflow_is_known(connection, subflow);

        for (int end = 0; end < (is_known ? END_SENDER_POOL : ENDS); end++)
            links[connection->ends[end]].carried_bps += sign * subflow->carried_bps;
        if (!is_known)
            continue;
        FOR_EACH_LINK(number, &subflow->path) {
            struct steering_link *link = &links[*number];

            link->subflow_count += (uint32_t)sign;
            link->peak_bps += part * connection->peak_bps;
            link->mean_bps += part * connection->mean_bps;
            link->gpu_bps += part * connection->gpu_bps;
            link->carried_bps += sign * subflow->carried_bps;
        }
    }
}

void connection_post(struct steering *steering, const struct steered_connection *connection)
{
    add_loads(steering, connection, 1);
}

void connection_unpost(struct steering *steering, const struct steered_connection *connection)
{
    add_loads(steering, connection, -1);
}

struct steered_connection *steering_add_connection(struct steering *steering, uint32_t link,
                                                   void *owner)
{
    struct steered_connection *connection = calloc(1, sizeof *connection);

    if (!connection)
        return NULL;
    connection->owner = owner;
    connection->users = 1;
    connection->link = link;
    connection->ends[END_SENDER_NIC] = links_find_nic(steering, link);
    connection->ends[END_SENDER_POOL] =
        links_find_pool(steering, steering->fabric->links[link].to, false);
    return connection;
}

void connection_release(struct steering *steering, struct steered_connection *connection)
{
    if (--connection->users > 0)
        return;
    connection_unpost(steering, connection);
    free(connection->subflows);
    free(connection->choices);
    free(connection);
}

void connection_unsettle(struct steering *steering, const struct steered_connection *connection,
                         int64_t now_ns)
{
    steering->links[connection->ends[END_SENDER_POOL]].unsettled_ns = now_ns;
    steering->links[connection->ends[END_RECEIVER_POOL]].unsettled_ns = now_ns;
}

void connection_note_change(struct steering *steering, const struct steered_connection *connection,
                            int64_t now_ns)
{
    struct steering_pattern *pattern = connection->pattern;

    if (!pattern)
        return;
    if (steering->plan.pattern == pattern)
        steering->plan.pattern = NULL;
    pattern->changed_ns = pattern->is_changed ? pattern->changed_ns : now_ns;
    pattern->is_changed = true;
    pattern->has_tried_split = false;
    if (pattern->review.place == 0 || pattern->review.at_ns > now_ns + BATCH_NS)
        timers_set(&steering->reviews, &pattern->review, now_ns + BATCH_NS);
}

void steering_remove_connection(struct steering *steering, struct steered_connection *connection)
{
    if (connection->is_listed)
        TAILQ_REMOVE(&steering->moved, connection, in_moved);
    if (connection->pattern && steering->plan.pattern == connection->pattern)
        steering->plan.pattern = NULL;
    connection_unpost(steering, connection);
    connection->subflow_count = connection->choice_count = 0;
    connection->mobility = MOBILITY_FIXED;
    connection->knowledge = PATHS_ONE_SWITCH;
    connection->is_listed = connection->is_moving = connection->is_moved = false;
    connection->is_contradicted = false;
    connection_release(steering, connection);
}

static bool are_alike(const struct steered_path *a, const struct steered_path *b)
{
    return a->port == b->port && memcmp(a->links, b->links, sizeof a->links) == 0;
}

static bool has_paths(const struct steered_connection *connection, const struct steered_path *paths,
                      uint32_t count)
{
    for (uint32_t i = 0; i < count && count == connection->subflow_count; i++) {
        if (!are_alike(&paths[i], &connection->subflows[i].path))
            return false;
    }
    return count == connection->subflow_count;
}

/* False where it has them already, or memory runs out. */
static bool set_paths(struct steering *steering, struct steered_connection *connection,
                      const struct steered_path *paths, uint32_t count)
{
    if (has_paths(connection, paths, count))
        return false;

    struct subflow *subflows = array_create(count, sizeof *subflows);
    double carried_bps = 0;

    if (!subflows)
        return false;
    connection_unpost(steering, connection);
    FOR_EACH_SUBFLOW(subflow, connection)
        carried_bps += subflow->carried_bps;
    for (uint32_t i = 0; i < count; i++)
        subflows[i] = (struct subflow){.path = paths[i], .carried_bps = carried_bps / count};
    free(connection->subflows);
    connection->subflows = subflows;
    connection->subflow_count = count;
    connection_post(steering, connection);
    if (connection->pattern)
        connection->pattern->has_new_paths = true;
    return true;
}

static void name_choices(struct steering *steering, struct steered_connection *connection,
                         const struct report_connection *report)
{
    const size_t count =
        report->choice_count < PATH_MAX_CHOICES ? report->choice_count : PATH_MAX_CHOICES;
    bool is_same = connection->link == steering->choices.link && count == steering->choices.count;

    for (size_t i = 0; is_same && i < count; i++)
        is_same = report->choices[i].port == steering->choices.probed[i].port &&
                  memcmp(report->choices[i].hops, steering->choices.probed[i].hops,
                         sizeof report->choices->hops) == 0;
    if (count == 0)
        steering->choices.namer = (struct path_namer){0};
    else if (!is_same)
        steering->choices.namer = links_prepare(steering, connection->link, report->choices, count);
    connection->namer = steering->choices.namer;
    for (size_t i = 0; !is_same && i < count; i++) {
        steering->choices.probed[i] = report->choices[i];
        steering->choices.named[i] = links_name(steering, &connection->namer, &report->choices[i]);
    }
    steering->choices.link = connection->link;
    steering->choices.count = count;
}

/* Whether a path has gone, or a port has left its path. Finding more paths is no such change. */
static bool is_rerouted(const struct steered_connection *connection,
                        const struct steered_path *choices, uint32_t count)
{
    for (uint32_t i = 0; count > 0 && i < connection->choice_count; i++) {
        const struct steered_path *old = &connection->choices[i];
        bool is_offered = false;

        for (uint32_t k = 0; k < count; k++) {
            const bool is_same_path = memcmp(choices[k].links, old->links, sizeof old->links) == 0;

            if (choices[k].port == old->port && !is_same_path)
                return true;
            is_offered |= is_same_path;
        }
        if (!is_offered)
            return true;
    }
    return false;
}

uint32_t steering_route_changes(const struct steering *steering, uint32_t host)
{
    const struct fabric_node *node = &steering->fabric->nodes[host];
    uint32_t sum = 0;

    for (size_t i = 0; i < node->link_count; i++) {
        const uint32_t leaf = steering->fabric->links[node->links[i]].to;

        sum += steering->links[steering->pools[leaf][false]].route_changes;
    }
    return sum;
}

/* False where they are as they were. */
static bool set_choices(struct steering *steering, struct steered_connection *connection,
                        const struct report_connection *report)
{
    struct steered_path named[PATH_MAX_CHOICES];
    uint32_t count = 0;
    bool is_same = true;

    name_choices(steering, connection, report);
    for (size_t i = 0; i < steering->choices.count; i++) {
        named[count] = steering->choices.named[i];
        if (named[count].links[0] == NO_LINK)
            continue;
        is_same &= count < connection->choice_count &&
                   are_alike(&named[count], &connection->choices[count]);
        count++;
    }
    if (is_same && count == connection->choice_count)
        return false;
    if (connection->balancer_round == steering->plan.balancer.round)
        steering->plan.pattern = NULL;
    steering->links[connection->ends[END_SENDER_POOL]].route_changes +=
        is_rerouted(connection, named, count);
    free(connection->choices);
    connection->choices = array_create(count, sizeof *named);
    connection->choice_count = connection->choices ? count : 0;
    for (uint32_t i = 0; i < connection->choice_count; i++)
        connection->choices[i] = named[i];
    return true;
}

void steering_note_connection(struct steering *steering, struct steered_connection *connection,
                              const struct report_connection *report, int64_t now_ns)
{
    const uint32_t count =
        report->subflow_count < MAX_SUBFLOWS ? (uint32_t)report->subflow_count : MAX_SUBFLOWS;
    bool is_changed =
        report->knowledge != connection->knowledge || report->mobility != connection->mobility;
    struct steered_path paths[MAX_SUBFLOWS];

    if (report->has_choices)
        is_changed |= set_choices(steering, connection, report);
    connection_unsettle(steering, connection, now_ns);
    connection->knowledge = report->knowledge;
    connection->mobility = report->mobility;
    /* First ports that come too late are not taken. */
    if (!report->is_connecting && (connection->is_placed || report->move == connection->move ||
                                   report->mobility == MOBILITY_FIXED))
        connection->is_moving = connection->is_placed = false;
    if (!connection->is_moving) {
        for (uint32_t i = 0; i < count; i++)
            paths[i] = links_name(steering, &connection->namer, &report->subflows[i]);
        connection->move = report->move;
        connection->is_moved = report->is_moved;
        is_changed |= set_paths(steering, connection, paths, count);
    }
    if (is_changed)
        connection_note_change(steering, connection, now_ns);
}

static void order(struct steering *steering, struct steered_connection *connection)
{
    /* Not the next number, which an earlier scheduler may have given to a move that still waits. */
    connection->move = (uint32_t)(random_next(&steering->random) % UINT32_MAX) + 1;
    connection->is_moving = true;
    connection->moving_since_ns = 0;
    if (!connection->is_listed)
        TAILQ_INSERT_TAIL(&steering->moved, connection, in_moved);
    connection->is_listed = true;
}

void connection_move(struct steering *steering, struct steered_connection *connection,
                     const struct steered_path *paths, uint32_t count)
{
    const struct steered_path unknown = {0};

    if (count > 0 ? !set_paths(steering, connection, paths, count) : !connection->is_moved)
        return;
    if (count == 0)
        set_paths(steering, connection, &unknown, 1);
    connection->is_moved = count > 0;
    if (connection->pattern)
        connection->pattern->job->move_count++;
    order(steering, connection);
}

/* What it will carry is not known yet, so every subflow counts alike. */
static double crowding(const struct steering *steering, const struct steered_path *path,
                       const struct steered_path *siblings, uint32_t sibling_count)
{
    double sum = 0;

    FOR_EACH_LINK(number, path) {
        double count = steering->links[*number].subflow_count + 1.0;

        for (uint32_t i = 0; i < sibling_count; i++)
            count += siblings[i].links[number - path->links] == *number;
        sum += count * count;
    }
    return sum;
}

void steering_place(struct steering *steering, struct steered_connection *connection)
{
    struct steered_path paths[MAX_SUBFLOWS];

    if (connection->is_placed || connection->choice_count < 2 || connection->subflow_count == 0)
        return;
    connection_unpost(steering, connection);
    for (uint32_t i = 0; i < connection->subflow_count; i++) {
        double least = INFINITY;

        for (uint32_t k = 0; k < connection->choice_count; k++) {
            const double each = crowding(steering, &connection->choices[k], paths, i);

            paths[i] = each < least ? connection->choices[k] : paths[i];
            least = fmin(least, each);
        }
    }
    connection_post(steering, connection);
    set_paths(steering, connection, paths, connection->subflow_count);
    connection->is_placed = true;
    order(steering, connection);
}

void *steering_next_moved(struct steering *steering)
{
    struct steered_connection *connection = TAILQ_FIRST(&steering->moved);

    if (!connection)
        return NULL;
    TAILQ_REMOVE(&steering->moved, connection, in_moved);
    connection->is_listed = false;
    return connection->owner;
}

bool steering_order(const struct steered_connection *connection, struct connection_order *order,
                    struct probed_path subflows[MAX_SUBFLOWS])
{
    *order = (struct connection_order){
        .move = connection->move, .is_for_connecting = connection->is_placed, .subflows = subflows};
    FOR_EACH_SUBFLOW(subflow, connection) {
        if (subflow->path.port != 0)
            subflows[order->subflow_count++] = (struct probed_path){.port = subflow->path.port};
    }
    return connection->is_moving;
}
