#include "scheduler/admin/query.h"

/*
 * Ample for thousands of agents to answer, and short enough that one that is gone is no nuisance.
 */
#define PATIENCE_NS (500 * MILLISECOND_NS)

static uint64_t bit(size_t place)
{
    return UINT64_C(1) << place;
}

static void answer(const struct queries *queries, const struct query *query)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    const struct message message = status_describe(queries->admin, query, zone);

    context_send(queries->admin->context, &query->peer, &message);
    msgpack_zone_free(zone);
}

static void ask_agents(struct queries *queries, struct query *query, size_t place)
{
    struct session *session;

    MAP_FOR_EACH(session, &queries->admin->registry->sessions) {
        session->awaited_by &= ~bit(place);
        if (!session->has_links || session->measured_ns >= query->oldest_ns)
            continue;
        session->awaited_by |= bit(place);
        session->wants_sample = true;
        context_touch_session(queries->admin->context, session);
        query->asked_count++;
    }
    query->awaited_count = query->asked_count;
}

void query_begin(struct queries *queries, const struct peer *peer, const struct request *request)
{
    struct query query = {
        .peer = *peer,
        .asked_ns = queries->admin->context->now_ns,
        .oldest_ns = request->has_max_age ? queries->admin->context->now_ns - request->max_age_ns
                                          : INT64_MIN,
    };
    size_t place = 0;

    name_copy(query.job, request->job);
    while (place < MAX_QUERIES && (queries->waiting & bit(place)))
        place++;
    /* With no room to wait, what is too old is left out at once. */
    if (request->has_max_age && place < MAX_QUERIES)
        ask_agents(queries, &query, place);
    if (query.awaited_count == 0) {
        answer(queries, &query);
        return;
    }
    queries->items[place] = query;
    queries->waiting |= bit(place);
}

void query_note_report(struct queries *queries, struct session *session)
{
    session->awaited_by &= queries->waiting;
    for (size_t place = 0; place < MAX_QUERIES && session->awaited_by; place++) {
        struct query *query = &queries->items[place];

        if ((session->awaited_by & bit(place)) && session->measured_ns >= query->oldest_ns) {
            session->awaited_by &= ~bit(place);
            query->awaited_count--;
        }
    }
}

void query_settle(struct queries *queries)
{
    for (size_t place = 0; place < MAX_QUERIES && queries->waiting; place++) {
        const struct query *query = &queries->items[place];

        if ((queries->waiting & bit(place)) &&
            (query->awaited_count == 0 ||
             queries->admin->context->now_ns >= query->asked_ns + PATIENCE_NS)) {
            queries->waiting &= ~bit(place);
            answer(queries, query);
        }
    }
}

int64_t query_deadline_ns(const struct queries *queries)
{
    int64_t deadline_ns = NEVER_NS;

    for (size_t place = 0; place < MAX_QUERIES && queries->waiting; place++) {
        if (queries->waiting & bit(place))
            deadline_ns = clock_earlier(deadline_ns, queries->items[place].asked_ns + PATIENCE_NS);
    }
    return deadline_ns;
}
