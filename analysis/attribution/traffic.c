#include "analysis/attribution/traffic.h"

#include "common/base/compare.h"
#include "common/wire/message.h"

#include <math.h>
#include <stdio.h>

/* Longer than a scheduler lets a pattern rest before it records it again. */
#define MEMORY_NS (3 * RECORD_PATTERN_REST_NS)

/* Bounds on memory: about 15, 64 and 32 MB. A pattern with no room for spans merges its own. */
#define MAX_PATTERNS 32768
#define MAX_CROSSINGS (1 << 20)
#define MAX_SPANS (1 << 19)
#define MAX_SPANS_OF_A_PATTERN 1024
#define MIN_SPANS_OF_A_PATTERN 8

/* Counters that are read less often come too late, and so stand for their next interval too. */
#define PROMPT_INTERVAL_NS (2 * SECOND_NS)

/* The loads are of payload. A link whose speed is unknown cannot be blamed, and is left out. */
static bool set_crossings(struct traffic *traffic, struct traffic_pattern *pattern,
                          const struct loaded_link *loads, size_t count, double goodput)
{
    pattern->crossings = array_create(count, sizeof *pattern->crossings);
    if (!pattern->crossings)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct loaded_link *load = &loads[i];
        struct traffic_link *link = &traffic->links[load->link];
        const double possible = load->uncertain_count > 0
                                    ? fmin(load->known + load->largest, load->worst)
                                    : load->known;

        if (!(traffic->fabric.links[load->link].capacity_bps > 0))
            continue;
        if (!ARRAY_RESERVE(link->uses, link->use_capacity, link->use_count + 1))
            return false;
        pattern->crossings[pattern->crossing_count++] = (struct crossing){
            load->link, {load->mean / goodput, load->known / goodput, possible / goodput}};
    }
    return true;
}

/* Of a transfer whose other end the fabric lacks, only the link of this end is known. */
static bool place_one_end(struct traffic *traffic, struct traffic_pattern *pattern,
                          const struct connection *connection)
{
    const struct fabric *fabric = &traffic->fabric;
    const bool has_sender = cables_has_host(fabric, connection->from);
    const uint32_t host = has_sender ? connection->from : connection->to;

    return cables_has_host(fabric, host) &&
           set_crossings(traffic, pattern,
                         &(struct loaded_link){fabric->nodes[host].links[0] ^ !has_sender,
                                               .mean = 1, .known = 1},
                         1, TRANSFER_GOODPUT);
}

/* Finds its crossings, and makes room for it on their links. A host's connections stand together.
 */
static bool place(struct traffic *traffic, struct traffic_pattern *pattern,
                  const struct record_pattern *record)
{
    struct error ignored; /* the scheduler has logged a connection that has no route */
    double host_share = 0;

    if (!ARRAY_RESERVE(traffic->connections, traffic->connection_capacity, record->flow_count))
        return false;
    for (size_t i = 0; i < record->flow_count; i++) {
        struct connection *connection = &traffic->connections[i];

        if (!cables_find_connection(&traffic->fabric, &record->flows[i], connection))
            return pattern->is_transfer && place_one_end(traffic, pattern, connection);
        traffic->has_probed_paths |= connection_climb_of_path(connection->path, &(struct climb){0});
        if (i > 0 && connection->from != connection[-1].from)
            host_share = 0;
        host_share += connection->share;
        pattern->host_share = fmax(pattern->host_share, host_share);
    }
    return link_loads_compute(&traffic->loads, traffic->router, traffic->connections,
                              record->flow_count, &ignored) &&
           set_crossings(traffic, pattern, traffic->loads.links, traffic->loads.count,
                         record->goodput);
}

static bool has_room_for_links(struct traffic *traffic)
{
    if (!traffic->router)
        traffic->router = router_create(&traffic->fabric);
    return traffic->router &&
           ARRAY_RESERVE(traffic->links, traffic->link_capacity, traffic->fabric.link_count);
}

/* So that a job's patterns name the links that they share in one order. */
static int compare_crossings(const void *a, const void *b)
{
    return compare_unsigned(((const struct crossing *)a)->link, ((const struct crossing *)b)->link);
}

static void destroy(struct traffic *traffic, struct traffic_pattern *pattern)
{
    fair_table_remove(&traffic->crossing_shares, &pattern->crossing_share);
    fair_table_remove(&traffic->span_shares, &pattern->span_share);
    free(pattern->crossings);
    free(pattern->spans);
    free(pattern);
}

static void remove_pattern(struct traffic *traffic, struct traffic_pattern *pattern)
{
    for (size_t i = 0; i < pattern->crossing_count; i++) {
        struct traffic_link *link = &traffic->links[pattern->crossings[i].link];
        struct traffic_use *use = link->uses;

        while (use->pattern != pattern)
            use++;
        *use = link->uses[--link->use_count];
    }
    map_remove(&traffic->patterns, &pattern->id, sizeof pattern->id);
    destroy(traffic, pattern);
}

/* A pattern counts as so many crossings at least, so that one table bounds both. */
static bool take_share(struct traffic *traffic, struct traffic_pattern *pattern)
{
    const size_t least = MAX_CROSSINGS / MAX_PATTERNS;
    const size_t size = pattern->crossing_count > least ? pattern->crossing_count : least;
    struct fair_table *shares = &traffic->crossing_shares;

    shares->capacity = MAX_CROSSINGS;
    traffic->span_shares.capacity = MAX_SPANS;
    for (struct traffic_pattern *victim;
         (victim = fair_table_victim(shares, pattern->tenant, size));)
        remove_pattern(traffic, victim);
    return fair_table_has_room(shares, pattern->tenant, size) &&
           fair_table_add(shares, pattern->tenant, &pattern->crossing_share, pattern, size) &&
           fair_table_add(&traffic->span_shares, pattern->tenant, &pattern->span_share, pattern, 0);
}

void traffic_add_pattern(struct traffic *traffic, const struct record_pattern *record,
                         bool is_transfer, int64_t now_ns)
{
    const uint64_t id = record->pattern;

    if (map_get(&traffic->patterns, &id, sizeof id) || !has_room_for_links(traffic))
        return;

    struct traffic_pattern *pattern = calloc(1, sizeof *pattern);

    if (!pattern)
        return;
    pattern->is_transfer = is_transfer;
    pattern->job_run = record->job_run;
    name_copy(pattern->tenant, record->tenant);
    if (!place(traffic, pattern, record) || !take_share(traffic, pattern) ||
        !map_put(&traffic->patterns, &id, sizeof id, pattern)) {
        destroy(traffic, pattern);
        return;
    }
    qsort(pattern->crossings, pattern->crossing_count, sizeof *pattern->crossings,
          compare_crossings);
    pattern->id = id;
    pattern->used_ns = now_ns;
    name_copy(pattern->job, record->job);
    traffic_measure(traffic, pattern);
    for (size_t i = 0; i < pattern->crossing_count; i++) {
        struct traffic_link *link = &traffic->links[pattern->crossings[i].link];

        link->uses[link->use_count++] = (struct traffic_use){pattern, pattern->crossings[i].shares};
    }
}

void traffic_measure(const struct traffic *traffic, struct traffic_pattern *pattern)
{
    pattern->solo_s_per_byte = 0;
    for (size_t i = 0; i < pattern->crossing_count; i++) {
        const struct crossing *crossing = &pattern->crossings[i];
        const double capacity_bps = traffic->fabric.links[crossing->link].capacity_bps;

        pattern->solo_s_per_byte =
            fmax(pattern->solo_s_per_byte, 8 * crossing->shares.mean / capacity_bps);
    }
}

static void absorb(struct span *span, const struct span *next)
{
    if (next->late_s > span->late_s)
        span->late_host = next->late_host;
    span->to_ns = next->to_ns;
    span->bytes += next->bytes;
    span->busy_s += next->busy_s;
    span->late_s += next->late_s;
    span->held_s += next->held_s;
    span->count += next->count;
}

/* Halves the number of spans, never joining one that has been judged to one that has not. */
static void coarsen(struct traffic_pattern *pattern)
{
    const size_t judged_count = pattern->judged_count;
    size_t kept = 0;

    for (size_t i = 0; i < pattern->span_count; i++) {
        if (i % 2 == 1 && i != judged_count)
            absorb(&pattern->spans[kept - 1], &pattern->spans[i]);
        else
            pattern->spans[kept++] = pattern->spans[i];
        if (i < judged_count)
            pattern->judged_count = kept;
    }
    pattern->span_count = kept;
}

static bool make_room_for_span(struct traffic *traffic, struct traffic_pattern *pattern)
{
    const size_t before = pattern->span_capacity;

    if (pattern->span_count < before)
        return true;
    if (before >= MAX_SPANS_OF_A_PATTERN ||
        (before >= MIN_SPANS_OF_A_PATTERN &&
         !fair_table_allows(&traffic->span_shares, pattern->tenant, before))) {
        coarsen(pattern);
        return true;
    }
    if (!ARRAY_RESERVE(pattern->spans, pattern->span_capacity, before + 1))
        return false;
    fair_table_grow(&traffic->span_shares, &pattern->span_share, pattern->span_capacity - before);
    return true;
}

void traffic_add_collective(struct traffic *traffic, const struct record_collective *record,
                            int64_t started_ns)
{
    struct traffic_pattern *pattern =
        map_get(&traffic->patterns, &record->pattern, sizeof record->pattern);
    const int64_t from_ns = started_ns + record->ready_ns + record->late_ns;
    const int64_t to_ns = started_ns + record->done_ns;

    if (!pattern)
        return;
    pattern->used_ns = clock_later(pattern->used_ns, to_ns);
    fair_table_set_ended(&pattern->crossing_share, false);

    const bool is_in_order =
        pattern->span_count == 0 || to_ns >= pattern->spans[pattern->span_count - 1].to_ns;

    if (to_ns == from_ns || !is_in_order || !make_room_for_span(traffic, pattern))
        return;
    pattern->spans[pattern->span_count++] = (struct span){
        .from_ns = from_ns,
        .to_ns = to_ns,
        .bytes = (double)record->bytes,
        .busy_s = clock_seconds(to_ns - from_ns),
        .late_s = clock_seconds(record->late_ns),
        .held_s = clock_seconds(record->held_ns),
        .limit_bps = (double)record->limit_bps,
        .late_host = fabric_find(&traffic->fabric, record->late_host),
        .count = 1,
    };
}

/* Each stretch of a transfer contends as a collective with one connection would. */
void traffic_add_transfer(struct traffic *traffic, const struct record_transfer *record,
                          int64_t started_ns)
{
    const struct record_flow flow = {.from = record->is_write ? record->host : record->peer,
                                     .to = record->is_write ? record->peer : record->host,
                                     .share = 1};
    const struct record_pattern pattern = {.pattern = record->transfer,
                                           .job = record->job,
                                           .tenant = record->tenant,
                                           .goodput = TRANSFER_GOODPUT,
                                           .flows = &flow,
                                           .flow_count = 1};
    const struct record_collective stretch = {.pattern = record->transfer,
                                              .bytes = record->bytes,
                                              .ready_ns = record->from_ns,
                                              .done_ns = record->to_ns,
                                              .late_host = ""};

    if (record->bytes == 0)
        return;
    traffic_add_pattern(traffic, &pattern, true, started_ns + record->to_ns);
    traffic_add_collective(traffic, &stretch, started_ns);
}

void traffic_add_condition(struct traffic *traffic, const struct record_link *record,
                           int64_t started_ns)
{
    const uint32_t number = fabric_find_link(&traffic->fabric, record->link);
    const int64_t interval_ns = record->to_ns - record->from_ns;

    if (number == FABRIC_NONE || !has_room_for_links(traffic))
        return;

    struct traffic_link *link = &traffic->links[number];

    if (!link->conditions)
        link->conditions = calloc(TRAFFIC_MAX_CONDITIONS, sizeof *link->conditions);
    if (!link->conditions)
        return;
    link->conditions[link->condition_count++ % TRAFFIC_MAX_CONDITIONS] = (struct link_condition){
        .from_ns = started_ns + record->from_ns,
        .to_ns = started_ns + record->to_ns + (interval_ns > PROMPT_INTERVAL_NS ? interval_ns : 0),
        .capacity_bps = record->capacity_bps,
        .background_bps = record->background_bps,
        .is_down = record->is_down,
    };
}

static const char *name_if_leaf(const struct fabric *fabric, uint32_t number)
{
    const struct fabric_node *node = &fabric->nodes[number];

    for (size_t i = 0; i < node->link_count; i++) {
        if (fabric->nodes[fabric->links[node->links[i]].to].is_host)
            return node->name;
    }
    return "*";
}

struct fabric_link_name traffic_link_name(const struct traffic *traffic, uint32_t link)
{
    const struct fabric *fabric = &traffic->fabric;
    const struct fabric_link *own = &fabric->links[link];
    struct fabric_link_name name;

    if (!traffic->has_probed_paths || fabric->nodes[own->from].is_host ||
        fabric->nodes[own->to].is_host)
        return fabric_link_name(fabric, link);
    snprintf(name.text, sizeof name.text, "%s:%s", name_if_leaf(fabric, own->from),
             name_if_leaf(fabric, own->to));
    return name;
}

const struct link_condition *traffic_condition_at(const struct traffic_link *link, int64_t time_ns)
{
    for (size_t age = 1; age <= link->condition_count && age <= TRAFFIC_MAX_CONDITIONS; age++) {
        const struct link_condition *condition =
            &link->conditions[(link->condition_count - age) % TRAFFIC_MAX_CONDITIONS];

        if (condition->from_ns <= time_ns)
            return time_ns <= condition->to_ns ? condition : NULL;
    }
    return NULL;
}

static void forget_spans(struct traffic_pattern *pattern, int64_t before_ns)
{
    size_t count = 0;

    while (count < pattern->judged_count && pattern->spans[count].to_ns < before_ns)
        count++;
    if (count == 0)
        return;
    pattern->span_count -= count;
    pattern->judged_count -= count;
    memmove(pattern->spans, pattern->spans + count, pattern->span_count * sizeof *pattern->spans);
}

void traffic_forget(struct traffic *traffic, int64_t now_ns)
{
    struct traffic_pattern *pattern;

    MAP_FOR_EACH(pattern, &traffic->patterns) {
        fair_table_set_ended(&pattern->crossing_share,
                             pattern->used_ns < now_ns - RECORD_PATTERN_REST_NS);
        if (pattern->used_ns < now_ns - MEMORY_NS)
            remove_pattern(traffic, pattern);
        else
            forget_spans(pattern, now_ns - MEMORY_NS);
    }
}

void traffic_clear(struct traffic *traffic)
{
    struct traffic_pattern *pattern;

    MAP_FOR_EACH(pattern, &traffic->patterns)
        destroy(traffic, pattern);
    for (size_t i = 0; i < traffic->link_capacity; i++) {
        free(traffic->links[i].uses);
        free(traffic->links[i].conditions);
    }
    free(traffic->links);
    free(traffic->connections);
    link_loads_clear(&traffic->loads);
    router_destroy(traffic->router);
    map_clear(&traffic->patterns);
    cables_clear(&traffic->cables);
    fabric_clear(&traffic->fabric);
    *traffic = (struct traffic){0};
}
