#include "scheduler/scheduler.h"

#include "common/gate/gate.h"
#include "scheduler/admin/request.h"
#include "scheduler/core/access.h"
#include "scheduler/core/connections.h"
#include "scheduler/core/orders.h"
#include "scheduler/core/reports.h"

/* How often sessions are checked for silence. */
#define SWEEP_NS (GATE_LEASE_NS / 2)

/* The same with no session. It is short enough that sleeping does not pass for a stall. */
#define IDLE_SWEEP_NS (STALL_NS / 2)

/* The window over which members' rates are measured. Other slow work goes with it. */
#define SAMPLE_NS SECOND_NS

/* How long `status` remembers a job that has ended, or a member whose agent has gone. */
#define MEMORY_NS (600 * SECOND_NS)

/* Each part owns its state, and uses only parts that are listed before it. */
struct scheduler {
    struct scheduler_context context;
    struct quotas quotas;
    struct journal journal;
    struct links links;
    struct flows flows;
    struct streams streams;
    struct registry registry;
    struct settings_sync sync;
    struct health_watch health;
    struct report_handler reports;
    struct order_sender orders;
    struct admin admin;
    struct queries queries;
    struct timelines timelines;
    int64_t swept_ns;
};

static void connect_parts(struct scheduler *own, int64_t unix_ns)
{
    struct scheduler_context *context = &own->context;

    own->journal = (struct journal){
        .context = context, .started_ns = context->now_ns, .started_unix_ns = unix_ns};
    own->links = (struct links){.context = context, .journal = &own->journal};
    own->flows = (struct flows){.context = context, .journal = &own->journal};
    streams_init(&own->streams, context, &own->journal, &own->flows);
    registry_init(&own->registry, context, &own->streams, &own->quotas, &own->sync.settings);
    own->sync = (struct settings_sync){.context = context,
                                       .journal = &own->journal,
                                       .registry = &own->registry,
                                       .settings.started_mode = context->options.mode};
    own->health = (struct health_watch){
        .context = context,
        .journal = &own->journal,
        .paths = {.registry = &own->registry, .links = &own->links, .flows = &own->flows}};
    own->reports = (struct report_handler){context,        &own->links, &own->streams,
                                           &own->registry, &own->sync,  &own->health};
    own->orders =
        (struct order_sender){.context = context, .registry = &own->registry, .sync = &own->sync};
    own->admin = (struct admin){context,        &own->journal, &own->links, &own->flows,
                                &own->registry, &own->sync,    &own->health};
    own->queries.admin = &own->admin;
    own->timelines.admin = &own->admin;
}

static bool start(struct scheduler *scheduler, struct error *error)
{
    struct scheduler_context *context = &scheduler->context;

    /* The parentheses keep the name clear of any host's. */
    if (context->fabric->node_count == 0 &&
        !fabric_add_node(context->fabric, "(switch)", false, &context->sole_switch, error))
        return false;
    if (!settings_sync_start(&scheduler->sync, error))
        return false;
    context->engine = engine_create(context->fabric, &context->options.engine);
    scheduler->orders.zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    if (!context->engine || !scheduler->orders.zone)
        return error_no_memory(error);
    journal_fabric(&scheduler->journal);
    return true;
}

struct scheduler *scheduler_create(const struct scheduler_options *options, int64_t now_ns,
                                   int64_t unix_ns, struct error *error)
{
    struct scheduler *scheduler = error_allocate(sizeof *scheduler, error);

    if (!scheduler)
        return NULL;
    scheduler->context = (struct scheduler_context){.options = *options,
                                                    .log = options->log,
                                                    .fabric = options->fabric,
                                                    .sole_switch = FABRIC_NONE,
                                                    .now_ns = now_ns,
                                                    .stalls.awake_ns = now_ns};
    scheduler->swept_ns = now_ns;
    connect_parts(scheduler, unix_ns);
    if (start(scheduler, error))
        return scheduler;
    scheduler_destroy(scheduler);
    return NULL;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler->context.log = NULL;
    timelines_clear(&scheduler->timelines);
    health_watch_clear(&scheduler->health);
    registry_clear(&scheduler->registry);
    settings_sync_clear(&scheduler->sync);
    quota_clear(&scheduler->quotas);
    links_clear(&scheduler->links);
    flows_clear(&scheduler->flows);
    msgpack_zone_free(scheduler->orders.zone);
    engine_destroy(scheduler->context.engine);
    free(scheduler);
}

static void set_time(struct scheduler *scheduler, int64_t now_ns)
{
    struct stalls *stalls = &scheduler->context.stalls;
    const bool was_unsteady = stalls->is_unsteady;

    scheduler->context.now_ns = now_ns;
    stalls_note_time(stalls, now_ns);
    if (stalls->is_unsteady && !was_unsteady)
        log_warning(scheduler->context.log,
                    "this scheduler keeps stalling, so agents will prefer a standby");
}

enum mode scheduler_mode(const struct scheduler *scheduler)
{
    return settings_mode(&scheduler->sync.settings, NULL);
}

bool scheduler_replace_fabric(struct scheduler *scheduler, struct fabric *fabric, int64_t now_ns)
{
    struct scheduler_context *context = &scheduler->context;
    struct engine *engine = engine_create(fabric, &context->options.engine);

    if (!engine)
        return false;
    set_time(scheduler, now_ns);
    registry_leave_engine(&scheduler->registry);
    engine_destroy(context->engine);
    context->engine = engine;
    context->fabric = fabric;
    context->options.fabric = fabric;
    context->sole_switch = FABRIC_NONE;
    links_clear(&scheduler->links);
    registry_place_sessions(&scheduler->registry);
    journal_restart(&scheduler->journal);
    return true;
}

void scheduler_take(struct scheduler *scheduler, const struct peer *peer,
                    const struct message *message, int64_t now_ns)
{
    struct message admitted = *message;
    struct error reason;

    set_time(scheduler, now_ns);
    if (!access_admit(&scheduler->context, &scheduler->quotas, &scheduler->registry.sessions, peer,
                      &admitted, &reason)) {
        access_refuse(&scheduler->context, peer, &reason);
    } else if (admitted.type == MESSAGE_REPORT && admitted.as.report.is_visit) {
        settings_sync_take_visit(&scheduler->sync, peer, &admitted.as.report);
    } else if (admitted.type == MESSAGE_REPORT) {
        struct session *session = reports_take(&scheduler->reports, peer, &admitted.as.report);

        if (session) {
            query_note_report(&scheduler->queries, session);
            timelines_note_report(&scheduler->timelines, session, &admitted.as.report);
        }
    } else if (admitted.type == MESSAGE_REQUEST) {
        /* The answer must reflect the reports that came before the request in this batch. */
        registry_settle(&scheduler->registry);
        request_answer(&scheduler->admin, &scheduler->queries, &scheduler->timelines, peer,
                       &admitted.as.request);
    } else {
        scheduler_count_malformed(scheduler, &(struct error){"it is not meant for a scheduler"});
    }
}

void scheduler_take_scraped(struct scheduler *scheduler, size_t target, uint32_t link,
                            const struct port_sample *sample, int64_t lifetime_ns, int64_t now_ns)
{
    set_time(scheduler, now_ns);
    links_take_sample(&scheduler->links, link,
                      (struct counter_source){SOURCE_SCRAPED_SENDER, target}, sample, lifetime_ns);
}

void scheduler_note_target(struct scheduler *scheduler, size_t target, const char *fault)
{
    links_note_target(&scheduler->links, target, fault);
}

void scheduler_note_time_of_day(struct scheduler *scheduler, int64_t unix_ns, int64_t now_ns)
{
    set_time(scheduler, now_ns);
    journal_time_of_day(&scheduler->journal, unix_ns);
}

void scheduler_count_malformed(struct scheduler *scheduler, const struct error *fault)
{
    scheduler->context.drops.malformed_messages++;
    log_warning(scheduler->context.log, "dropped a message: %s", fault->text);
}

void scheduler_note_lag(struct scheduler *scheduler, int64_t lag_ns)
{
    orders_note_lag(&scheduler->orders, lag_ns);
}

static void sweep(struct scheduler *scheduler, int64_t now_ns)
{
    registry_expire_sessions(&scheduler->registry);
    settings_sync_expire_ab_test(&scheduler->sync);
    orders_sweep(&scheduler->orders);
    health_watch_review(&scheduler->health);
    scheduler->swept_ns = now_ns;
    if (now_ns - scheduler->registry.sampled_ns < SAMPLE_NS)
        return;
    registry_sample_rates(&scheduler->registry);
    links_sweep(&scheduler->links);
    journal_clock(&scheduler->journal);
    settings_sync_sweep(&scheduler->sync);
    quota_sweep(&scheduler->quotas, now_ns);
    registry_forget(&scheduler->registry, now_ns - MEMORY_NS);
}

size_t scheduler_settle(struct scheduler *scheduler, int64_t now_ns)
{
    set_time(scheduler, now_ns);
    if (now_ns - scheduler->swept_ns >= SWEEP_NS)
        sweep(scheduler, now_ns);
    registry_settle(&scheduler->registry);
    streams_settle(&scheduler->streams);
    orders_decide(&scheduler->orders);

    size_t sent_count = orders_send(&scheduler->orders);

    /* Rates are the more urgent, so they leave first. */
    connections_steer(&scheduler->context);
    timelines_settle(&scheduler->timelines);
    sent_count += orders_send(&scheduler->orders);
    query_settle(&scheduler->queries);
    return sent_count;
}

int64_t scheduler_deadline_ns(const struct scheduler *scheduler)
{
    const bool is_idle = map_count(&scheduler->registry.sessions) == 0;
    const int64_t sweep_ns = scheduler->swept_ns + (is_idle ? IDLE_SWEEP_NS : SWEEP_NS);
    const struct engine *engine = scheduler->context.engine;
    const int64_t steering_ns =
        engine_steering(engine) ? steering_deadline_ns(engine_steering(engine)) : NEVER_NS;
    const int64_t request_ns = clock_earlier(query_deadline_ns(&scheduler->queries),
                                             timelines_deadline_ns(&scheduler->timelines));

    return clock_earlier(clock_earlier(sweep_ns, request_ns),
                         clock_earlier(engine_deadline_ns(engine), steering_ns));
}

struct message scheduler_describe(struct scheduler *scheduler, msgpack_zone *zone)
{
    const struct query query = {.asked_ns = scheduler->context.now_ns, .oldest_ns = INT64_MIN};

    return status_describe(&scheduler->admin, &query, zone);
}

struct gain scheduler_measured_gain(const struct scheduler *scheduler, const struct job_key *key)
{
    const struct cluster_job *job = map_get(&scheduler->registry.jobs, key, sizeof *key);

    return job && job->handle ? engine_measured_gain(job->handle) : (struct gain){NAN, NAN};
}
