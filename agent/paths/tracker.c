#include "agent/paths/tracker.h"

#include "agent/paths/discovery.h"
#include "agent/paths/spread.h"
#include "common/base/map.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

/* Rates go with a report that is leaving anyway, this often. A shorter interval says too little. */
#define RATES_NS (250 * MILLISECOND_NS)
#define MIN_INTERVAL_NS (200 * MILLISECOND_NS)

/* Paths come to light one by one. They are reported in batches, unless a connect is waiting. */
#define BATCH_NS (20 * MILLISECOND_NS)

struct tracker {
    struct discovery *discovery; /* NULL until it is started */
    uint64_t discovery_version;
    struct random random;
    enum host_steering wanted;
    bool is_released;
    enum host_steering steering; /* in force */
    struct tracked_connections all;
    struct map by_id;
    uint64_t last_id;
    uint32_t route_changes; /* as the scheduler last gave them */
    bool doubts_routes;
    bool needs_review;
    bool is_changed; /* some connection is */
    bool has_news;
    int64_t reported_ns;
    int64_t counted_ns;

    struct report_connection *connections;
    size_t connection_capacity;
    struct report_rate *rates;
    size_t rate_capacity;
};

struct tracker *tracker_create(void)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);

    if (tracker)
        TAILQ_INIT(&tracker->all);
    return tracker;
}

static void remove_closed(struct tracker *tracker)
{
    for (struct tracked_connection *each = TAILQ_FIRST(&tracker->all), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_tracker);
        if (!each->entry) {
            TAILQ_REMOVE(&tracker->all, each, in_tracker);
            free(each);
        }
    }
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    remove_closed(tracker);
    discovery_destroy(tracker->discovery);
    free(tracker->connections);
    free(tracker->rates);
    free(tracker);
}

static void note_change(struct tracker *tracker, struct tracked_connection *tracked)
{
    tracked->is_changed = tracker->is_changed = tracker->needs_review = true;
}

static void set_steering(struct tracker *tracker, enum host_steering wanted)
{
    const enum host_steering steering =
        tracker->discovery && !tracker->is_released ? wanted : HOST_DOES_NOT_STEER;
    struct tracked_connection *tracked;

    tracker->wanted = wanted;
    if (steering == tracker->steering)
        return;
    tracker->steering = steering;
    TAILQ_FOREACH(tracked, &tracker->all, in_tracker) {
        tracked->is_local &= steering == HOST_STEERS_ALONE;
        note_change(tracker, tracked);
    }
}

bool tracker_start(struct tracker *tracker, struct prober *prober, uint64_t seed)
{
    tracker->discovery = discovery_create(prober, seed);
    tracker->random.state = random_mix(seed, 0);
    set_steering(tracker, HOST_STEERS_ALONE);
    return tracker->discovery != NULL;
}

void tracker_lose_scheduler(struct tracker *tracker)
{
    if (tracker->wanted == HOST_IS_STEERED)
        set_steering(tracker, HOST_STEERS_ALONE);
}

void tracker_release(struct tracker *tracker, bool is_released)
{
    tracker->is_released = is_released;
    set_steering(tracker, tracker->wanted);
}

static void hold_ports(struct tracker *tracker, struct tracked_connection *tracked,
                       struct subflow_ports *held, const struct subflow_ports *wanted)
{
    const struct subflow_ports old = *held;

    held->count = 0;
    for (size_t i = 0; i < wanted->count; i++) {
        if (wanted->ports[i] != 0 &&
            discovery_hold_port(tracker->discovery, tracked->survey, wanted->ports[i]))
            held->ports[held->count++] = wanted->ports[i];
    }
    for (size_t i = 0; i < old.count; i++)
        survey_drop_port(tracked->survey, old.ports[i]);
}

static void hold_all_ports(struct tracker *tracker, struct tracked_connection *tracked)
{
    if (!tracked->survey)
        return;
    hold_ports(tracker, tracked, &tracked->held[0], &tracked->state.subflows);
    hold_ports(tracker, tracked, &tracked->held[1],
               tracked_is_moving(tracked) ? &tracked->move.subflows : &(struct subflow_ports){0});
}

static void set_probed(struct tracker *tracker, struct tracked_connection *tracked, bool is_probed)
{
    if (is_probed && !tracked->survey) {
        tracked->survey = discovery_use(tracker->discovery, &tracked->state.ends);
        tracked->survey_version = 0;
        hold_all_ports(tracker, tracked);
    } else if (!is_probed && tracked->survey) {
        hold_ports(tracker, tracked, &tracked->held[0], &(struct subflow_ports){0});
        hold_ports(tracker, tracked, &tracked->held[1], &(struct subflow_ports){0});
        discovery_release(tracker->discovery, tracked->survey);
        tracked->survey = NULL;
    }
}

/* A process may write any address here, so it must at least be that of one host elsewhere. */
static bool leads_to_a_host(const struct flow_ends *ends)
{
    struct in6_addr address;

    memcpy(&address, ends->destination, sizeof address);
    if ((ends->protocol != IPPROTO_TCP &&
         (ends->protocol != IPPROTO_UDP || ends->destination_port != ROCE_PORT)) ||
        memcmp(ends->source, ends->destination, sizeof ends->source) == 0)
        return false;
    if (!IN6_IS_ADDR_V4MAPPED(&address))
        return !IN6_IS_ADDR_UNSPECIFIED(&address) && !IN6_IS_ADDR_LOOPBACK(&address) &&
               !IN6_IS_ADDR_LINKLOCAL(&address) && !IN6_IS_ADDR_MULTICAST(&address);

    const uint8_t *octets = ends->destination + 12;
    const bool is_link_local = octets[0] == 169 && octets[1] == 254;

    return octets[0] != 0 && octets[0] != IN_LOOPBACKNET && octets[0] < 224 && !is_link_local;
}

struct tracked_connection *tracker_open(struct tracker *tracker, struct connection_entry *entry,
                                        const struct connection_state *state, const char *nic)
{
    const uint64_t id = tracker->last_id + 1;
    struct tracked_connection *tracked =
        leads_to_a_host(&state->ends)
            ? map_get_or_add(&tracker->by_id, &id, sizeof id, sizeof *tracked)
            : NULL;

    if (!tracked) {
        connection_entry_write_move(
            entry, &(struct connection_move){
                       .generation = state->generation, .move = 1, .is_for_connecting = true});
        return NULL;
    }
    *tracked = (struct tracked_connection){
        .id = ++tracker->last_id,
        .entry = entry,
        .state = *state,
        .counted = *state,
        /* One that has sent may have been placed before this agent began. */
        .is_local = tracker->steering == HOST_STEERS_ALONE && state->measured_ns == 0};
    name_copy(tracked->nic, nic);
    TAILQ_INSERT_TAIL(&tracker->all, tracked, in_tracker);
    note_change(tracker, tracked);
    return tracked;
}

void tracker_close(struct tracker *tracker, struct tracked_connection *tracked)
{
    set_probed(tracker, tracked, false);
    map_remove(&tracker->by_id, &tracked->id, sizeof tracked->id);
    tracked->entry = NULL;
    note_change(tracker, tracked);
    if (tracked->is_known)
        return;
    TAILQ_REMOVE(&tracker->all, tracked, in_tracker);
    free(tracked);
}

bool tracker_read(struct tracker *tracker, struct tracked_connection *tracked)
{
    struct connection_state state;
    uint32_t sequence = tracked->sequence;

    if (!connection_entry_read_state(tracked->entry, &sequence, &state))
        return true;
    if (state.generation != tracked->state.generation ||
        memcmp(&state.ends, &tracked->state.ends, sizeof state.ends) != 0)
        return false;

    const struct connection_state old = tracked->state;

    tracked->sequence = sequence;
    tracked->state = state;
    if (state.move == old.move && state.mobility == old.mobility &&
        state.is_connecting == old.is_connecting && state.is_moved == old.is_moved &&
        memcmp(&state.subflows, &old.subflows, sizeof state.subflows) == 0)
        return true;
    if (old.is_connecting && !state.is_connecting) {
        tracked->is_local &= state.move == 0;
        tracked->move.move = 0;
    }
    tracked->counted = state;
    hold_all_ports(tracker, tracked);
    for (size_t i = 0; tracked->survey && state.move != old.move &&
                       state.move == tracked->move.move && i < tracked->move.subflows.count;
         i++)
        survey_reject_port(tracked->survey, tracked->move.subflows.ports[i]);
    note_change(tracker, tracked);
    return true;
}

uint64_t tracker_id(const struct tracked_connection *tracked)
{
    return tracked->id;
}

const struct connection_state *tracker_state(const struct tracked_connection *tracked)
{
    return &tracked->state;
}

static void give_move(struct tracker *tracker, struct tracked_connection *tracked,
                      struct connection_move move)
{
    move.generation = tracked->state.generation;
    move.is_for_connecting = tracked->state.is_connecting;
    if (move.move == 0)
        move.move = (uint32_t)(random_next(&tracker->random) % UINT32_MAX) + 1;
    tracked->move = move;
    hold_all_ports(tracker, tracked);
    connection_entry_write_move(tracked->entry, &move);
}

static void obey_move(struct tracker *tracker, const struct connection_order *order)
{
    struct tracked_connection *tracked =
        map_get(&tracker->by_id, &order->connection, sizeof order->connection);
    struct connection_move move = {.move = order->move};

    if (!tracked || !tracked->survey || order->move == tracked->move.move ||
        order->move == tracked->state.move || order->subflow_count > MAX_SUBFLOWS ||
        order->is_for_connecting != tracked->state.is_connecting)
        return;
    for (; move.subflows.count < order->subflow_count; move.subflows.count++)
        move.subflows.ports[move.subflows.count] =
            (uint16_t)order->subflows[move.subflows.count].port;
    give_move(tracker, tracked, move);
}

void tracker_obey(struct tracker *tracker, const struct orders *orders)
{
    set_steering(tracker, orders->steering);
    tracker->doubts_routes |= tracker->discovery && orders->route_changes != tracker->route_changes;
    tracker->route_changes = orders->route_changes;
    for (size_t i = 0; i < orders->move_count; i++)
        obey_move(tracker, &orders->moves[i]);
}

void tracker_take_answer(struct tracker *tracker, uint32_t slot, uint64_t hop, int64_t now_ns)
{
    discovery_take_answer(tracker->discovery, slot, hop, now_ns);
}

/* Gives one that is connecting its first ports, or tells it not to wait for any. */
static void advise(struct tracker *tracker, struct tracked_connection *tracked)
{
    const struct survey *survey = tracked->survey;
    struct connection_move move = {0};

    if (survey && tracker->steering != HOST_PROBES) {
        if (survey->knowledge == PATHS_PROBING)
            return;
        if (survey->choice_count > 1) {
            move.subflows = spread_connection(&tracker->all, tracked, &tracker->random);
            move.is_provisional = tracker->steering == HOST_IS_STEERED;
            tracker->has_news |= move.is_provisional;
        }
    }
    give_move(tracker, tracked, move);
}

static void place_locally(struct tracker *tracker, struct tracked_connection *tracked)
{
    const struct connection_move move = {
        .subflows = spread_connection(&tracker->all, tracked, &tracker->random)};

    tracked->is_local = false;
    if (memcmp(&move.subflows, &tracked->state.subflows, sizeof move.subflows) != 0)
        give_move(tracker, tracked, move);
}

static void review(struct tracker *tracker, struct tracked_connection *tracked)
{
    const struct connection_state *state = &tracked->state;
    const bool can_move = state->mobility != MOBILITY_FIXED && !state->is_connecting;
    const bool is_away =
        tracked_is_moving(tracked) ? tracked->move.subflows.count > 0 : state->is_moved;

    set_probed(tracker, tracked, tracker->steering != HOST_DOES_NOT_STEER);
    if (tracked->survey && tracked->survey->version != tracked->survey_version) {
        tracked->survey_version = tracked->survey->version;
        tracked->has_new_choices = tracked->is_changed = tracker->is_changed = true;
    }
    if (state->is_connecting && tracked->move.move == 0)
        advise(tracker, tracked);
    else if (can_move && is_away && tracker->steering == HOST_DOES_NOT_STEER)
        give_move(tracker, tracked, (struct connection_move){0});
    else if (can_move && tracked->is_local && tracked->survey && tracked->survey->choice_count > 1)
        place_locally(tracker, tracked);
}

static bool is_reporting(const struct tracker *tracker)
{
    return tracker->steering == HOST_PROBES || tracker->steering == HOST_IS_STEERED;
}

void tracker_serve(struct tracker *tracker, int64_t now_ns)
{
    struct tracked_connection *tracked;

    if (tracker->doubts_routes)
        discovery_doubt(tracker->discovery, now_ns);
    tracker->doubts_routes = false;
    if (tracker->discovery) {
        discovery_serve(tracker->discovery, now_ns);
        tracker->needs_review |=
            tracker->discovery_version != discovery_version(tracker->discovery);
        tracker->discovery_version = discovery_version(tracker->discovery);
    }
    if (tracker->needs_review) {
        tracker->needs_review = false;
        TAILQ_FOREACH(tracked, &tracker->all, in_tracker) {
            if (tracked->entry)
                review(tracker, tracked);
        }
    }
    tracker->has_news |=
        tracker->is_changed && is_reporting(tracker) && now_ns >= tracker->reported_ns + BATCH_NS;
}

int64_t tracker_deadline_ns(const struct tracker *tracker)
{
    const bool is_batching = tracker->is_changed && is_reporting(tracker) && !tracker->has_news;

    if (tracker->needs_review || tracker->doubts_routes)
        return 0;
    if (!tracker->discovery)
        return NEVER_NS;
    return clock_earlier(discovery_deadline_ns(tracker->discovery),
                         is_batching ? tracker->reported_ns + BATCH_NS : NEVER_NS);
}

bool tracker_has_news(const struct tracker *tracker)
{
    return tracker->has_news;
}

static struct report_connection describe(struct tracked_connection *tracked, bool is_snapshot)
{
    const struct connection_state *state = &tracked->state;
    const struct survey *survey = tracked->survey;
    const bool has_choices = is_snapshot || tracked->has_new_choices || !tracked->is_known;

    for (size_t i = 0; i < state->subflows.count; i++)
        tracked->paths[i] = survey_path(survey, state->subflows.ports[i]);
    return (struct report_connection){.connection = tracked->id,
                                      .nic = tracked->nic,
                                      .mobility = state->mobility,
                                      .is_connecting = state->is_connecting,
                                      .is_moved = state->is_moved,
                                      .move = state->move,
                                      .knowledge = survey->knowledge,
                                      .subflows = tracked->paths,
                                      .subflow_count = state->subflows.count,
                                      .has_choices = has_choices,
                                      .choices = survey->choices,
                                      .choice_count = has_choices ? survey->choice_count : 0};
}

static bool report_connection(struct tracker *tracker, struct tracked_connection *tracked,
                              struct report *report)
{
    const bool is_shown = tracked->survey && is_reporting(tracker);

    if (is_shown ? !tracked->is_changed && !report->is_snapshot : !tracked->is_known)
        return true;

    const struct report_connection described =
        is_shown ? describe(tracked, report->is_snapshot)
                 : (struct report_connection){.connection = tracked->id, .is_closed = true};

    tracked->is_known = is_shown;
    tracked->is_changed = tracked->has_new_choices = false;
    return ARRAY_APPEND(tracker->connections, tracker->connection_capacity,
                        report->connection_count, described);
}

/* A meter that has gone back, or beyond belief, counts as nothing. */
static void report_rates(struct tracker *tracker, struct tracked_connection *tracked,
                         struct report *report)
{
    const struct connection_state *now = &tracked->state;
    const struct connection_state *then = &tracked->counted;
    const uint64_t interval_ns = (uint64_t)now->measured_ns - (uint64_t)then->measured_ns;

    if (interval_ns < MIN_INTERVAL_NS)
        return;
    for (uint32_t i = 0; i < now->subflows.count && then->measured_ns != 0; i++) {
        const uint64_t bytes = now->meters[i].bytes - then->meters[i].bytes;
        const uint64_t busy_ns =
            (uint64_t)now->meters[i].busy_ns - (uint64_t)then->meters[i].busy_ns;

        if (bytes <= MESSAGE_MAX_BYTES && (busy_ns | interval_ns) <= MESSAGE_MAX_BYTES)
            (void)ARRAY_APPEND(tracker->rates, tracker->rate_capacity, report->rate_count,
                               (struct report_rate){tracked->id, i, (int64_t)interval_ns, bytes,
                                                    (int64_t)busy_ns});
    }
    tracked->counted = *now;
}

bool tracker_report(struct tracker *tracker, struct report *report, int64_t now_ns)
{
    const bool counts = is_reporting(tracker) && now_ns >= tracker->counted_ns + RATES_NS;
    struct tracked_connection *tracked;
    bool is_whole = true;

    report->probes = tracker->discovery ? discovery_probe_count(tracker->discovery) : 0;
    if (!counts && !tracker->is_changed && !report->is_snapshot)
        return true;
    TAILQ_FOREACH(tracked, &tracker->all, in_tracker) {
        if (counts && tracked->entry)
            tracker_read(tracker, tracked);
        is_whole &= report_connection(tracker, tracked, report);
        if (counts && tracked->is_known)
            report_rates(tracker, tracked, report);
    }
    tracker->counted_ns = counts ? now_ns : tracker->counted_ns;
    tracker->reported_ns = now_ns;
    tracker->is_changed = tracker->has_news = false;
    report->connections = tracker->connections;
    report->rates = tracker->rates;
    remove_closed(tracker);
    return is_whole;
}
