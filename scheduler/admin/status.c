#include "scheduler/admin/status.h"

#include "common/base/clock.h"
#include "engine/policy/policy.h"
#include "model/traffic/link_loads.h"
#include "scheduler/admin/status_gains.h"
#include "scheduler/admin/status_health.h"
#include "scheduler/admin/status_steering.h"
#include "scheduler/admin/status_tenants.h"
#include "scheduler/core/access.h"
#include "scheduler/core/transfers.h"
#include "scheduler/recording/attribution_worker.h"

/* One mistake, made on every host, should not bury the rest of the status. */
#define MAX_FAULTS 20

static uint32_t count_hosts(const struct cluster_job *job)
{
    const struct cluster_member *member;
    struct map hosts = {0};

    LIST_FOREACH(member, &job->members, in_job) {
        if (member->session)
            map_set(&hosts, member->session->host, strlen(member->session->host), member->session);
    }

    const size_t count = map_count(&hosts);

    map_clear(&hosts);
    return (uint32_t)count;
}

static const char *keep(msgpack_zone *zone, const char *text)
{
    const size_t bytes = strlen(text) + 1;
    char *copy = msgpack_zone_malloc(zone, bytes);

    return copy ? memcpy(copy, text, bytes) : NULL;
}

/* That of its collectives or, where it has none, of its transfers. */
static struct bypass_cause find_bypass(const struct cluster_job *job)
{
    if (!job->handle)
        return transfers_bypass(job);
    if (cluster_job_bypass(job))
        return *cluster_job_bypass(job);
    return (struct bypass_cause){.reason = engine_job_bypass(job->handle)};
}

static struct status_job describe_job(const struct cluster_job *job, msgpack_zone *zone)
{
    const struct report_totals totals = cluster_job_totals(job);
    const struct bypass_cause bypass = find_bypass(job);

    return (struct status_job){
        .name = job->key.name,
        .tenant = job->key.tenant,
        .mode = job->mode,
        .ended = !job->is_running,
        .hosts = count_hosts(job),
        .collectives = totals.collectives,
        .collective_bytes = totals.collective_bytes,
        .sent_bytes = totals.sent_bytes,
        .unpaced_chunks = totals.unpaced_chunks,
        .held_s = (double)totals.held_ns / (double)SECOND_NS,
        .limit_bps = job->limit_bps,
        .orders = job->order_count,
        .bypass = bypass.reason,
        .bypass_text = keep(zone, bypass_cause_sentence(&bypass).text),
    };
}

/* Spreads the member's rate over the routes of its latest collective. */
static void add_load(const struct admin *admin, struct router *router, struct link_loads *loads,
                     const struct cluster_member *member, struct status_link *links)
{
    const enum collective_kind kind = member->last_stream->collective.kind;
    const size_t count = flows_of_member(admin->flows, member, kind, FLOWS_ON_THE_WIRE);
    struct error ignored; /* the job's own entry says that it has no route */

    if (!link_loads_compute(loads, router, admin->flows->items, count, &ignored))
        return;
    for (size_t i = 0; i < loads->count; i++) {
        const struct loaded_link *load = &loads->links[i];
        const double bps = member->sent_bps * load->known / member->sends[kind].share;

        /* Which of several paths a hash picks is not known, and so neither is their load. */
        links[load->link].load_bps += load->uncertain_count == 0 ? bps : NAN;
        links[load->link].has_load = true;
    }
}

static bool add_loads(const struct admin *admin, struct status_link *links)
{
    struct router *router = router_create(admin->context->fabric);
    struct link_loads loads = {0};
    const struct session *session;
    const struct cluster_member *member;

    if (!router)
        return false;
    MAP_FOR_EACH(session, &admin->registry->sessions) {
        MAP_FOR_EACH(member, &session->members) {
            if (member->sample_count >= 2)
                add_load(admin, router, &loads, member, links);
        }
    }
    link_loads_clear(&loads);
    router_destroy(router);
    return true;
}

/* Routing a member's flows may plug in a NIC, so the links are counted after a dry run. */
static size_t count_links(const struct admin *admin)
{
    const struct session *session;
    const struct cluster_member *member;

    MAP_FOR_EACH(session, &admin->registry->sessions) {
        MAP_FOR_EACH(member, &session->members)
            flows_of_member(admin->flows, member, member->last_stream->collective.kind,
                            FLOWS_OF_PAYLOAD);
    }
    return admin->context->fabric->link_count;
}

static double age_s(const struct query *query, int64_t measured_ns)
{
    return clock_seconds(clock_later(query->asked_ns - measured_ns, 0));
}

static void add_measured(const struct link_figures *figures, struct status_link *link)
{
    /* The fabric may know of a shaper that the port does not. fmin() passes over an unknown. */
    if (link->capacity_bps > 0)
        link->capacity_bps = fmin(link->capacity_bps, figures->speed_bps);
    else
        link->capacity_bps = fmax(figures->speed_bps, 0);
    link->has_load = !isnan(figures->load_bps);
    link->load_bps = link->has_load ? figures->load_bps : 0;
    link->source = figures->is_scraped ? LINK_SOURCE_SCRAPE : LINK_SOURCE_NIC;
    link->state = figures->state;
    link->has_signs = figures->has_signs;
    link->congested = figures->is_congested;
}

static void add_estimated(struct link_estimate estimate, struct status_link *link)
{
    link->is_estimated = estimate.ceiling_bps < link->capacity_bps;
    if (link->is_estimated)
        link->capacity_bps = estimate.ceiling_bps;
    link->has_background = !isnan(estimate.background_bps);
    link->background_bps = link->has_background ? estimate.background_bps : 0;
}

/* `jobs_bps` is what the jobs say that they send over it, or NAN. It stands in for a counter. */
static struct status_link describe_link(const struct admin *admin, const struct query *query,
                                        uint32_t number, double jobs_bps)
{
    const double raised_bps = engine_link_raised_bps(admin->context->engine, number);
    const double given_bps = fmax(admin->context->fabric->links[number].capacity_bps, raised_bps);
    const struct steering *steering = engine_steering(admin->context->engine);
    const struct link_estimate estimate =
        steering && steering_may_misname(steering, number)
            ? (struct link_estimate){.ceiling_bps = INFINITY, .background_bps = NAN}
            : engine_link_estimate(admin->context->engine, number);
    struct status_link link = {.capacity_bps = given_bps, .is_raised = raised_bps > 0};
    struct link_figures figures;

    if (link_stats_look_up(&admin->links->stats, number, admin->context->now_ns, &figures) &&
        figures.measured_ns >= query->oldest_ns) {
        add_measured(&figures, &link);
        if (estimate.is_proven || (link.capacity_bps < given_bps && !link.is_raised))
            link.nominal_bps = given_bps;
        add_estimated(estimate, &link);
        link.age_s = age_s(query, figures.measured_ns);
    }
    if (!link.has_load && !isnan(jobs_bps) && admin->registry->sampled_ns >= query->oldest_ns) {
        link.has_load = true;
        link.load_bps = jobs_bps;
        link.source = LINK_SOURCE_JOBS;
        link.age_s = fmax(link.age_s, age_s(query, admin->registry->sampled_ns));
    }
    return link;
}

static bool describe_faults(const struct admin *admin, msgpack_zone *zone, struct status *status)
{
    struct status_fault *faults = msgpack_zone_malloc(zone, MAX_FAULTS * sizeof *faults);
    size_t *count = &status->telemetry_fault_count;
    const struct session *session;
    const char *text;
    struct error fault;

    status->telemetry_faults = faults;
    if (!faults)
        return false;
    MAP_FOR_EACH(text, &admin->links->scrape_faults) {
        if (*count < MAX_FAULTS)
            faults[(*count)++] = (struct status_fault){TELEMETRY_SCRAPE_FAULT, text};
    }
    MAP_FOR_EACH(session, &admin->registry->sessions) {
        if (*count < MAX_FAULTS && !links_match_nics(admin->links, session, &fault))
            faults[(*count)++] =
                (struct status_fault){TELEMETRY_NICS_UNMATCHED, keep(zone, fault.text)};
    }
    for (uint32_t link = 0; link < status->link_count && *count < MAX_FAULTS; link++) {
        if (!links_check_capacity(admin->links, link, &fault))
            faults[(*count)++] =
                (struct status_fault){TELEMETRY_LINK_UNDERSTATED, keep(zone, fault.text)};
    }
    for (size_t cursor = 0;
         *count < MAX_FAULTS && status_steering_next_fault(admin->context, &cursor, &fault);)
        faults[(*count)++] = (struct status_fault){TELEMETRY_SLOW_PATH, keep(zone, fault.text)};
    return true;
}

static bool describe_links(const struct admin *admin, const struct query *query, msgpack_zone *zone,
                           struct status *status)
{
    const size_t count = count_links(admin);
    struct status_link *links = msgpack_zone_malloc(zone, count * sizeof *links);

    if (!links)
        return false;
    memset(links, 0, count * sizeof *links);
    if (!add_loads(admin, links))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        links[i] = describe_link(admin, query, i, links[i].has_load ? links[i].load_bps : NAN);
        links[i].name = keep(zone, fabric_link_name(admin->context->fabric, i).text);
        if (!links[i].name)
            return false;
    }
    status->links = links;
    status->link_count = count;
    return true;
}

static void add_attribution(const struct attribution_worker *worker, msgpack_zone *zone,
                            struct status_job *jobs, struct status *status)
{
    status->dropped_records += recorder_dropped(worker->inbox);
    for (size_t i = 0; i < status->job_count; i++)
        store_summarise(worker->store, zone, &jobs[i]);
}

static bool describe(const struct admin *admin, const struct query *query, msgpack_zone *zone,
                     struct status *status)
{
    struct status_job *jobs =
        msgpack_zone_malloc(zone, map_count(&admin->registry->jobs) * sizeof *jobs);
    struct recorder *recorder = admin->context->options.recorder;
    const struct cluster_job *job;

    *status = (struct status){
        .policy = admin->context->options.engine.policy->name,
        .mode = settings_mode(&admin->sync->settings, NULL),
        .agents = (uint32_t)map_count(&admin->registry->sessions),
        .malformed_messages = admin->context->drops.malformed_messages,
        .dropped_messages = admin->context->drops.messages,
        .page_garbage = admin->context->drops.page_garbage,
        .dropped_events = admin->context->drops.events,
        .dropped_records = recorder ? recorder_dropped(recorder) : 0,
        .jobs = jobs,
        .agents_asked = query->asked_count,
        .agents_silent = query->awaited_count,
        .is_unsteady = admin->context->stalls.is_unsteady,
    };
    if (!jobs || !status_tenants_describe(admin, &query->peer, zone, status) ||
        !status_health_add_suspects(admin, &query->peer, zone, status))
        return false;
    MAP_FOR_EACH(job, &admin->registry->jobs) {
        if (!access_sees_tenant(&query->peer, job->key.tenant))
            continue;
        jobs[status->job_count] = describe_job(job, zone);
        jobs[status->job_count].health = status_health_of_job(admin, &query->peer, job);
        status_steering_describe_job(admin->context, job, &jobs[status->job_count].steering);
        status_gains_describe_job(job, &jobs[status->job_count++]);
        if (strcmp(job->key.name, query->job) == 0 &&
            !status_steering_add_paths(admin->context, job, zone, status))
            return false;
    }
    status_gains_sum(status);
    if (admin->context->options.attribution_worker)
        add_attribution(admin->context->options.attribution_worker, zone, jobs, status);
    return !access_sees_all(&query->peer) ||
           (describe_links(admin, query, zone, status) && describe_faults(admin, zone, status));
}

struct message status_describe(const struct admin *admin, const struct query *query,
                               msgpack_zone *zone)
{
    struct message message = {.type = MESSAGE_STATUS};

    if (zone && describe(admin, query, zone, &message.as.status))
        return message;
    return (struct message){MESSAGE_REPLY, .as.reply = {.refused = true, .text = "out of memory"}};
}
