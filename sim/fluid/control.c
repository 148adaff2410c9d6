#include "sim/fluid/control.h"

#include "common/base/array.h"
#include "common/gate/page.h"
#include "common/wire/message.h"
#include "engine/oracle.h"
#include "engine/policy/policy.h"
#include "sim/scenario/job.h"

#include <stdlib.h>
#include <string.h>

struct delayed_order {
    int64_t at_ns;
    struct order order;
};

struct control {
    const struct policy *policy;
    struct engine *engine; /* NULL where there will be no orders */
    struct event_queue *events;
    struct network *network;
    const struct fabric *fabric;
    double goodput;
    double floor_speed;
    int64_t delay_ns;
    bool knows_paths;
    bool has_news;

    /* Those from `first` on are on their way: never more than one delay's worth. */
    struct delayed_order *orders;
    size_t first_order;
    size_t order_count;
    size_t order_capacity;
};

struct control *control_create(const struct scenario *scenario, const struct policy *policy,
                               enum engine_aim aim, struct event_queue *events,
                               struct network *network)
{
    struct control *control = calloc(1, sizeof *control);

    if (!control)
        return NULL;
    control->policy = policy;
    control->events = events;
    control->network = network;
    control->fabric = &scenario->fabric;
    control->goodput = scenario->fabric.goodput > 0 ? scenario->fabric.goodput : 1;
    if (!policy || (!policy->decide && !policy->shift_ns))
        return control;
    control->delay_ns = policy->is_in_network ? 0 : scenario->control_delay_ns;
    control->knows_paths = policy->is_in_network;
    control->floor_speed = policy->is_in_network ? 0 : ORDER_FLOOR_SPEED;

    const struct engine_options options = {
        .policy = policy, .aim = aim, .control_delay_ns = control->delay_ns};

    control->engine = engine_create(&scenario->fabric, &options);
    if (!control->engine) {
        free(control);
        return NULL;
    }
    return control;
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    if (control->engine)
        engine_destroy(control->engine);
    free(control->orders);
    free(control);
}

void control_reveal_paths(struct control *control)
{
    control->knows_paths = true;
}

void control_sample_link(struct control *control, uint32_t link, const struct link_sample *sample)
{
    engine_sample_link(control->engine, link, sample, control->events->now_ns);
}

double control_part_done(const struct controlled *group)
{
    return 1 - network_remaining_s(group->control->network, &group->transmission) / group->total_s;
}

static void report_moved_bytes(const struct controlled *stream)
{
    engine_transfer_progress(stream->control->engine, stream->announced,
                             stream->announced_bytes * control_part_done(stream),
                             stream->control->events->now_ns);
}

static bool report_progress(void *owner, struct error *error)
{
    struct controlled *group = owner;
    struct control *control = group->control;
    const int64_t now_ns = control->events->now_ns;

    (void)error;
    if (group->announced)
        report_moved_bytes(group);
    else
        engine_progress(control->engine, group->communicator, control_part_done(group), now_ns);
    control->has_news = true;
    event_queue_set(control->events, &group->report, now_ns + REPORT_PROGRESS_NS);
    return true;
}

bool control_add_group(struct control *control, struct controlled *group)
{
    group->control = control;
    group->standing_speed = ORDER_FREE;
    return event_queue_add(control->events, &group->report, report_progress, group);
}

/* How many NICs a host spreads a ring or tree over. */
static uint32_t count_nics(const struct traffic *traffic)
{
    uint64_t nics = 0;

    for (size_t i = 0; i < traffic->flow_count && !collective_is_p2p(traffic->kind); i++) {
        if (traffic->flows[i].from == traffic->flows->from)
            nics |= UINT64_C(1) << traffic->flows[i].from_nic % 64;
    }
    return (uint32_t)__builtin_popcountll(nics);
}

static bool is_small(const struct control *control, const struct collective *collective)
{
    const struct scenario_job *job = collective->job;
    const struct fabric_node *host = &control->fabric->nodes[job->hosts[0]];

    if (control->policy->is_in_network || host->link_count == 0)
        return false;

    const double nic_bps = control->fabric->links[host->links[0]].capacity_bps;
    const uint32_t nic_count =
        host->link_count > 1 ? count_nics(&job->traffic[collective->step->traffic]) : 1;

    return collective->step->bytes <
           page_small_bytes(page_bytes_in_flight(nic_bps, control->delay_ns), nic_count);
}

bool control_join(struct control *control, struct controlled_job *controlled,
                  const struct scenario_job *job, const void *oracle)
{
    const struct engine_job_info info = {.weight = job->weight, .gpus = job_rank_count(job)};

    if (!control->engine)
        return true;
    control->has_news = true;
    controlled->patterns = array_create(job->traffic_count, sizeof *controlled->patterns);
    controlled->job = engine_add_job(control->engine, &info, control->events->now_ns);
    if (controlled->job)
        engine_set_oracle(controlled->job, oracle);
    return controlled->patterns && controlled->job;
}

void control_leave(struct control *control, struct controlled_job *controlled)
{
    if (controlled->job) {
        engine_remove_job(control->engine, controlled->job, control->events->now_ns);
        control->has_news = true;
    }
    free(controlled->patterns);
    *controlled = (struct controlled_job){0};
}

int64_t control_shift_ns(struct control *control, struct controlled_job *controlled)
{
    if (!controlled->job || !control->policy->shift_ns)
        return 0;
    return engine_shift_ns(control->engine, controlled->job, control->events->now_ns);
}

static struct engine_pattern *learn_pattern(struct controlled *group,
                                            struct controlled_job *controlled,
                                            const struct collective *collective,
                                            struct error *error)
{
    struct engine *engine = group->control->engine;
    const struct traffic *traffic = &collective->job->traffic[collective->step->traffic];

    if (!group->communicator)
        group->communicator = engine_add_communicator(engine, controlled->job, group);
    if (!group->communicator) {
        error_format(error, "out of memory");
        return NULL;
    }

    struct connection_list list = {0};
    struct engine_pattern *pattern = NULL;

    if (connections_of_flows(&list, group->control->fabric, traffic->flows, traffic->flow_count,
                             group->control->knows_paths ? collective->routed : NULL, error))
        pattern = engine_add_pattern(engine, group->communicator, list.items, list.count, error);
    free(list.items);
    return pattern;
}

static bool report_ready(struct controlled *group, struct controlled_job *controlled,
                         const struct collective *collective, double wire_bytes,
                         struct error *error)
{
    struct control *control = group->control;
    struct engine_pattern **pattern = &controlled->patterns[collective->step->traffic];
    const int64_t now_ns = control->events->now_ns;

    if (!*pattern)
        *pattern = learn_pattern(group, controlled, collective, error);
    if (!*pattern)
        return error_wrap(error, "job \"%s\": ", collective->job->name);
    engine_ready(control->engine, *pattern, wire_bytes, now_ns);
    control->has_news = true;
    group->reported_count++;
    group->order_scale = engine_solo_bytes_per_s(*pattern) / collective->routed->solo_bytes_per_s;
    event_queue_set(control->events, &group->report, now_ns + REPORT_PROGRESS_NS);
    return true;
}

static double limit_for(const struct controlled *group, double ordered_speed)
{
    const double floor_speed = group->control->floor_speed;

    return (ordered_speed > floor_speed ? ordered_speed : floor_speed) * group->order_scale;
}

bool control_start(struct controlled *group, struct controlled_job *controlled,
                   const struct collective *collective, struct error *error)
{
    struct control *control = group->control;
    const double wire_bytes = (double)collective->step->bytes / control->goodput;

    group->total_s = wire_bytes / collective->routed->solo_bytes_per_s;
    group->is_reported = control->engine && !is_small(control, collective);
    if (group->is_reported && !report_ready(group, controlled, collective, wire_bytes, error))
        return false;
    network_start(control->network, &group->transmission, collective->routed, group->total_s,
                  group->is_reported ? limit_for(group, group->standing_speed) : ORDER_FREE);
    return true;
}

static bool announce(struct controlled *stream, const struct engine_transfer_info *info,
                     const struct routed_traffic *routed, struct error *error)
{
    struct control *control = stream->control;
    const int64_t now_ns = control->events->now_ns;

    stream->announced = engine_add_transfer(control->engine, info, now_ns, error);
    if (!stream->announced)
        return false;
    control->has_news = true;
    stream->announced_bytes = info->bytes;
    stream->reported_count++;
    stream->order_scale =
        engine_transfer_solo_bytes_per_s(stream->announced) / routed->solo_bytes_per_s;
    event_queue_set(control->events, &stream->report, now_ns + REPORT_PROGRESS_NS);
    return true;
}

bool control_start_transfer(struct controlled *stream, const struct engine_transfer_info *info,
                            const struct routed_traffic *routed, bool is_coordinated,
                            struct error *error)
{
    struct control *control = stream->control;
    struct engine_transfer_info on_wire = *info;

    on_wire.owner = stream;
    on_wire.bytes /= control->goodput;
    stream->total_s = on_wire.bytes / routed->solo_bytes_per_s;
    stream->is_reported = control->engine && is_coordinated;
    if (stream->is_reported && !announce(stream, &on_wire, routed, error))
        return false;
    network_start(control->network, &stream->transmission, routed, stream->total_s, ORDER_FREE);
    return true;
}

static void report_done(struct controlled *group)
{
    struct control *control = group->control;

    if (!group->announced) {
        engine_done(control->engine, group->communicator, control->events->now_ns);
        return;
    }
    report_moved_bytes(group);
    engine_remove_transfer(control->engine, group->announced, control->events->now_ns);
    group->announced = NULL;
}

void control_stop(struct controlled *group)
{
    struct control *control = group->control;

    network_stop(control->network, &group->transmission);
    if (!group->is_reported)
        return;
    report_done(group);
    control->has_news = true;
    group->is_reported = false;
    event_queue_set(control->events, &group->report, NEVER_NS);
}

static bool send_orders(struct control *control)
{
    const int64_t now_ns = control->events->now_ns;
    const struct order *orders;
    const size_t count = engine_decide(control->engine, now_ns, &orders);

    if (control->first_order > control->order_count / 2) {
        control->order_count -= control->first_order;
        memmove(control->orders, control->orders + control->first_order,
                control->order_count * sizeof *control->orders);
        control->first_order = 0;
    }
    if (!ARRAY_RESERVE(control->orders, control->order_capacity, control->order_count + count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct controlled *owner = orders[i].owner;
        struct delayed_order *delayed = &control->orders[control->order_count++];

        *delayed = (struct delayed_order){now_ns + control->delay_ns, orders[i]};
        /* An order is for one of a stream's transfers, and must not hold the next. */
        if (owner->announced) {
            delayed->order.collective = owner->reported_count;
            delayed->order.standing_speed = ORDER_FREE;
        }
    }
    return true;
}

/* An order whose collective has ended meanwhile leaves only its standing speed. */
static void enforce(struct control *control, const struct order *order)
{
    struct controlled *group = order->owner;
    const bool is_current = order->collective == group->reported_count;

    group->standing_speed = order->standing_speed;
    if (group->is_reported)
        network_limit(control->network, &group->transmission,
                      limit_for(group, is_current ? order->speed : order->standing_speed));
}

bool control_act(struct control *control)
{
    const int64_t now_ns = control->events->now_ns;

    if (!control->engine)
        return true;
    if ((control->has_news || engine_deadline_ns(control->engine) <= now_ns) &&
        !send_orders(control))
        return false;
    control->has_news = false;
    while (control->first_order < control->order_count &&
           control->orders[control->first_order].at_ns <= now_ns)
        enforce(control, &control->orders[control->first_order++].order);
    return true;
}

int64_t control_next_ns(const struct control *control)
{
    if (!control->engine)
        return NEVER_NS;

    const int64_t deadline_ns =
        clock_later(engine_deadline_ns(control->engine), control->events->now_ns + 1);

    if (control->first_order == control->order_count)
        return deadline_ns;
    return clock_earlier(deadline_ns, control->orders[control->first_order].at_ns);
}
