#include "scheduler/admin/query.h"

#include "scheduler/admin/status.h"
#include "scheduler/metrics/monitor.h"

/*
 * Ample for thousands of agents to answer, and short enough that one that is gone is no nuisance.
 */
#define PATIENCE_NS (500 * MILLISECOND_NS)

static uint64_t bit(size_t place)
{
    return UINT64_C(1) << place;
}

static struct message describe(struct cluster *cluster, const struct query *query,
                               msgpack_zone *zone)
{
    struct message message = {.type = MESSAGE_STATUS};

    if (zone && status_describe(cluster, query, zone, &message.as.status))
        return message;
    return (struct message){MESSAGE_REPLY, .as.reply = {true, "out of memory"}};
}

static void answer(struct cluster *cluster, const struct query *query)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    const struct message message = describe(cluster, query, zone);

    if (!cluster->options.send(cluster->options.context, &query->peer, &message))
        cluster->dropped_messages++;
    msgpack_zone_free(zone);
}

static void ask_agents(struct cluster *cluster, struct query *query, size_t place)
{
    struct session *session;

    MAP_FOR_EACH(session, &cluster->sessions) {
        session->awaited_by &= ~bit(place);
        if (!session->has_links || session->measured_ns >= query->oldest_ns)
            continue;
        session->awaited_by |= bit(place);
        session->wants_sample = true;
        cluster_touch_session(cluster, session);
        query->asked_count++;
    }
    query->awaited_count = query->asked_count;
}

void query_begin(struct cluster *cluster, const struct peer *peer, const struct request *request)
{
    struct query query = {
        .peer = *peer,
        .asked_ns = cluster->now_ns,
        .oldest_ns = request->has_max_age ? cluster->now_ns - request->max_age_ns : INT64_MIN,
    };
    size_t place = 0;

    while (place < CLUSTER_MAX_QUERIES && (cluster->waiting_queries & bit(place)))
        place++;
    /* With no room to wait, what is too old is left out at once. */
    if (request->has_max_age && place < CLUSTER_MAX_QUERIES)
        ask_agents(cluster, &query, place);
    if (query.awaited_count == 0) {
        answer(cluster, &query);
        return;
    }
    cluster->queries[place] = query;
    cluster->waiting_queries |= bit(place);
}

void query_note_sample(struct cluster *cluster, struct session *session)
{
    session->awaited_by &= cluster->waiting_queries;
    for (size_t place = 0; place < CLUSTER_MAX_QUERIES && session->awaited_by; place++) {
        struct query *query = &cluster->queries[place];

        if ((session->awaited_by & bit(place)) && session->measured_ns >= query->oldest_ns) {
            session->awaited_by &= ~bit(place);
            query->awaited_count--;
        }
    }
}

static void feed_monitor(struct cluster *cluster)
{
    const struct query query = {.asked_ns = cluster->now_ns, .oldest_ns = INT64_MIN};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    const struct message message = describe(cluster, &query, zone);

    monitor_give(cluster->options.monitor, &message);
    msgpack_zone_free(zone);
}

void query_settle(struct cluster *cluster)
{
    if (cluster->options.monitor && monitor_look_in(cluster->options.monitor))
        feed_monitor(cluster);
    for (size_t place = 0; place < CLUSTER_MAX_QUERIES && cluster->waiting_queries; place++) {
        const struct query *query = &cluster->queries[place];

        if ((cluster->waiting_queries & bit(place)) &&
            (query->awaited_count == 0 || cluster->now_ns >= query->asked_ns + PATIENCE_NS)) {
            cluster->waiting_queries &= ~bit(place);
            answer(cluster, query);
        }
    }
}

int64_t query_deadline_ns(const struct cluster *cluster)
{
    int64_t deadline_ns = NEVER_NS;

    for (size_t place = 0; place < CLUSTER_MAX_QUERIES && cluster->waiting_queries; place++) {
        if (cluster->waiting_queries & bit(place))
            deadline_ns =
                clock_earlier(deadline_ns, cluster->queries[place].asked_ns + PATIENCE_NS);
    }
    return deadline_ns;
}
