#include "scheduler/core/connections.h"

#include "scheduler/core/nics.h"

/* Of one agent. Eight processes can have this many. */
#define MAX_CONNECTIONS 8192

struct session_connection {
    uint64_t id;
    struct session *session;
    struct steered_connection *handle;
    uint64_t described_serial;
};

/* The fabric's link of the NIC that any of the host's jobs has by that name; or FABRIC_NONE. */
static uint32_t find_link(const struct scheduler_context *context, const struct session *session,
                          const char *nic)
{
    const struct cluster_member *member;

    if (session->node == FABRIC_NONE)
        return FABRIC_NONE;

    const struct fabric_node *host = &context->fabric->nodes[session->node];

    MAP_FOR_EACH(member, &session->members) {
        for (size_t i = 0; i < member->nics.count; i++) {
            const struct named_nic *named = &member->nics.items[i];

            if (named->link < host->link_count && strcmp(named->name, nic) == 0)
                return host->links[named->link];
        }
    }
    return FABRIC_NONE;
}

static void remove_connection(struct steering *steering, struct session_connection *connection)
{
    if (connection->handle)
        steering_remove_connection(steering, connection->handle);
    map_remove(&connection->session->connections, &connection->id, sizeof connection->id);
    free(connection);
}

static struct session_connection *add_connection(const struct scheduler_context *context,
                                                 struct session *session,
                                                 const struct report_connection *report)
{
    struct steering *steering = engine_steering(context->engine);
    const uint32_t link = find_link(context, session, report->nic);

    if (link == FABRIC_NONE || map_count(&session->connections) >= MAX_CONNECTIONS)
        return NULL;

    struct session_connection *connection = map_get_or_add(
        &session->connections, &report->connection, sizeof report->connection, sizeof *connection);

    if (!connection)
        return NULL;
    *connection = (struct session_connection){
        report->connection, session, steering_add_connection(steering, link, connection), 0};
    if (connection->handle)
        return connection;
    remove_connection(steering, connection);
    return NULL;
}

static void take_connection(const struct scheduler_context *context, struct session *session,
                            const struct report_connection *report)
{
    struct steering *steering = engine_steering(context->engine);
    struct session_connection *connection =
        map_get(&session->connections, &report->connection, sizeof report->connection);

    if (report->is_closed) {
        if (connection)
            remove_connection(steering, connection);
        return;
    }
    if (!connection) {
        connection = add_connection(context, session, report);
        session->has_new_connections |= connection && !report->is_connecting;
        /* An earlier report of it was dropped, and had its choices. */
        session->owes_snapshot |= connection && !report->has_choices;
    }
    if (!connection)
        return;
    connection->described_serial = session->serial;
    steering_note_connection(steering, connection->handle, report, context->now_ns);
    if (report->is_connecting && session->steering == HOST_IS_STEERED)
        steering_place(steering, connection->handle);
}

void connections_take_report(struct scheduler_context *context, struct session *session,
                             const struct report *report)
{
    struct steering *steering = engine_steering(context->engine);
    struct session_connection *connection;

    session->probes = report->probes;
    if (!steering)
        return;
    for (size_t i = 0; i < report->connection_count; i++)
        take_connection(context, session, &report->connections[i]);
    for (size_t i = 0; i < report->rate_count; i++) {
        struct steered_connection *handle =
            connections_handle(session, report->rates[i].connection);

        if (handle)
            steering_note_rate(steering, handle, &report->rates[i], context->now_ns);
    }
    if (!report->is_snapshot)
        return;
    MAP_FOR_EACH(connection, &session->connections) {
        if (connection->described_serial != session->serial)
            remove_connection(steering, connection);
    }
}

struct steered_connection *connections_handle(const struct session *session, uint64_t id)
{
    const struct session_connection *connection = map_get(&session->connections, &id, sizeof id);

    return connection ? connection->handle : NULL;
}

const struct session *connections_session(const void *owner)
{
    return ((const struct session_connection *)owner)->session;
}

void connections_forget(const struct scheduler_context *context, struct session *session)
{
    struct session_connection *connection;

    MAP_FOR_EACH(connection, &session->connections)
        remove_connection(engine_steering(context->engine), connection);
}

void connections_steer(struct scheduler_context *context)
{
    struct steering *steering = engine_steering(context->engine);

    if (!steering)
        return;
    steering_work(steering, context->now_ns);
    for (struct session_connection *moved; (moved = steering_next_moved(steering));) {
        moved->session->may_have_moves = true;
        context_touch_session(context, moved->session);
    }
    for (struct stream_pattern *rerouted; (rerouted = steering_next_rerouted(steering));)
        rerouted->has_new_paths = rerouted->takes_paths;
}

static enum host_steering choose_steering(const struct scheduler_context *context,
                                          const struct session *session, enum mode mode)
{
    const struct engine_options *options = &context->options.engine;
    const bool is_central = engine_steering(context->engine) && session->node != FABRIC_NONE;
    const struct cluster_member *member;
    bool is_wanted = mode != MODE_OBSERVE;

    if (!options->policy->steers || options->never_steers || !fabric_hashes_ports(context->fabric))
        return HOST_DOES_NOT_STEER;
    if (mode == MODE_ACTIVE)
        return is_central ? HOST_IS_STEERED : HOST_STEERS_ALONE;
    MAP_FOR_EACH(member, &session->members)
        is_wanted |= member->job->mode == MODE_SHADOW || member->job->mode == MODE_ACTIVE;
    return is_central && is_wanted ? HOST_PROBES : HOST_DOES_NOT_STEER;
}

bool connections_fill_orders(const struct scheduler_context *context, struct session *session,
                             enum mode mode, msgpack_zone *zone, struct orders *orders)
{
    const struct session_connection *connection;

    orders->steering = session->steering = choose_steering(context, session, mode);
    if (orders->steering == HOST_IS_STEERED)
        orders->route_changes =
            steering_route_changes(engine_steering(context->engine), session->node);
    if (!session->may_have_moves)
        return true;

    struct connection_order *moves =
        msgpack_zone_malloc(zone, (map_count(&session->connections) + 1) * sizeof *moves);

    orders->moves = moves;
    if (!moves)
        return false;
    MAP_FOR_EACH(connection, &session->connections) {
        struct connection_order *move = &moves[orders->move_count];
        struct probed_path subflows[MAX_SUBFLOWS];

        if (!steering_order(connection->handle, move, subflows))
            continue;

        void *kept = msgpack_zone_malloc(zone, (move->subflow_count + 1) * sizeof *subflows);

        if (!kept)
            return false;
        move->connection = connection->id;
        move->subflows = memcpy(kept, subflows, move->subflow_count * sizeof *subflows);
        orders->move_count++;
    }
    session->may_have_moves = orders->move_count > 0;
    return true;
}
