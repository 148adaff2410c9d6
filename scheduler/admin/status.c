#include "scheduler/admin/status.h"

#include "common/base/clock.h"
#include "engine/policy/policy.h"
#include "model/traffic/link_loads.h"
#include "scheduler/admin/status_tenants.h"
#include "scheduler/core/access.h"
#include "scheduler/core/flows.h"
#include "scheduler/core/links.h"
#include "scheduler/core/registry.h"
#include "scheduler/core/transfers.h"
#include "scheduler/recording/attribution_worker.h"

/* One mistake, made on every host, should not bury the rest of the status. */
#define MAX_FAULTS 20

void status_sample(struct cluster *cluster)
{
    const double elapsed_s = clock_seconds(cluster->now_ns - cluster->sampled_ns);
    const struct session *session;
    struct cluster_member *member;

    MAP_FOR_EACH(session, &cluster->sessions) {
        MAP_FOR_EACH(member, &session->members) {
            const double bytes = (double)member->totals.sent_bytes - (double)member->sampled_bytes;

            member->sent_bps = 8 * fmax(bytes, 0) / elapsed_s;
            member->sampled_bytes = member->totals.sent_bytes;
            member->sample_count += member->sample_count < 2;
        }
    }
    cluster->sampled_ns = cluster->now_ns;
}

static uint32_t count_hosts(const struct cluster_job *job)
{
    const struct communicator *communicator;
    const struct cluster_member *member;
    struct map hosts = {0};

    MAP_FOR_EACH(communicator, &job->communicators) {
        LIST_FOREACH(member, &communicator->members, siblings) {
            char *host = member->session ? member->session->host : NULL;

            if (host && !map_get(&hosts, host, strlen(host)))
                map_put(&hosts, host, strlen(host), host);
        }
    }

    const size_t count = map_count(&hosts);

    map_clear(&hosts);
    return (uint32_t)count;
}

static const char *left_alone_because(const struct cluster_job *job)
{
    const char *reason;

    if (!job->handle)
        return NULL;
    if (transfers_make_up(job, &reason))
        return reason;
    if (job->obstacle.text[0] != '\0')
        return job->obstacle.text;
    return bypass_sentence(engine_job_bypass(job->handle));
}

static struct status_job describe_job(const struct cluster_job *job)
{
    const struct report_totals totals = registry_totals(job);

    return (struct status_job){
        .name = job->key.name,
        .tenant = job->key.tenant,
        .mode = job->mode,
        .ended = !job->handle,
        .hosts = count_hosts(job),
        .collectives = totals.collectives,
        .collective_bytes = totals.collective_bytes,
        .sent_bytes = totals.sent_bytes,
        .unpaced_chunks = totals.unpaced_chunks,
        .held_s = (double)totals.held_ns / (double)SECOND_NS,
        .limit_bps = job->limit_bps,
        .orders = job->order_count,
        .bypass_text = left_alone_because(job),
    };
}

/* Spreads the member's rate over the routes of its latest collective. */
static void add_load(struct cluster *cluster, struct router *router, struct link_loads *loads,
                     const struct cluster_member *member, struct status_link *links)
{
    const enum collective_kind kind = member->last_stream->collective.kind;
    const size_t count = flows_of_member(cluster, member, kind, FLOWS_ON_THE_WIRE);
    struct error ignored; /* the job's own entry says that it has no route */

    if (!link_loads_compute(loads, router, cluster->flows, count, &ignored))
        return;
    for (const struct loaded_link *load = loads->links; load < loads->links + loads->count;
         load++) {
        const double bps = member->sent_bps * load->known / member->sends[kind].share;

        /* Which of several paths a hash picks is not known, and so neither is their load. */
        links[load->link].load_bps += load->uncertain_count == 0 ? bps : NAN;
        links[load->link].has_load = true;
    }
}

static bool add_loads(struct cluster *cluster, struct status_link *links)
{
    struct router *router = router_create(cluster->fabric);
    struct link_loads loads = {0};
    const struct session *session;
    const struct cluster_member *member;

    if (!router)
        return false;
    MAP_FOR_EACH(session, &cluster->sessions) {
        MAP_FOR_EACH(member, &session->members) {
            if (member->sample_count >= 2)
                add_load(cluster, router, &loads, member, links);
        }
    }
    link_loads_clear(&loads);
    router_destroy(router);
    return true;
}

/* Routing a member's flows may plug in a NIC, so the links are counted after a dry run. */
static size_t count_links(struct cluster *cluster)
{
    const struct session *session;
    const struct cluster_member *member;

    MAP_FOR_EACH(session, &cluster->sessions) {
        MAP_FOR_EACH(member, &session->members)
            flows_of_member(cluster, member, member->last_stream->collective.kind,
                            FLOWS_OF_PAYLOAD);
    }
    return cluster->fabric->link_count;
}

static const char *keep(msgpack_zone *zone, const char *text)
{
    const size_t bytes = strlen(text) + 1;
    char *copy = msgpack_zone_malloc(zone, bytes);

    return copy ? memcpy(copy, text, bytes) : NULL;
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

static void add_estimated(struct link_estimate finding, struct status_link *link)
{
    link->is_estimated = finding.ceiling_bps < link->capacity_bps;
    if (link->is_estimated)
        link->capacity_bps = finding.ceiling_bps;
    link->has_background = !isnan(finding.background_bps);
    link->background_bps = link->has_background ? finding.background_bps : 0;
}

/* `jobs_bps` is what the jobs say that they send over it, or NAN. It stands in for a counter. */
static struct status_link describe_link(const struct cluster *cluster, const struct query *query,
                                        uint32_t number, double jobs_bps)
{
    const double given_bps = cluster->fabric->links[number].capacity_bps;
    struct status_link link = {.capacity_bps = given_bps};
    struct link_figures figures;

    if (link_stats_look_up(&cluster->link_stats, number, cluster->now_ns, &figures) &&
        figures.measured_ns >= query->oldest_ns) {
        add_measured(&figures, &link);
        add_estimated(engine_link_estimate(cluster->engine, number), &link);
        link.age_s = age_s(query, figures.measured_ns);
        link.nominal_bps = link.capacity_bps < given_bps ? given_bps : 0;
    }
    if (!link.has_load && !isnan(jobs_bps) && cluster->sampled_ns >= query->oldest_ns) {
        link.has_load = true;
        link.load_bps = jobs_bps;
        link.source = LINK_SOURCE_JOBS;
        link.age_s = fmax(link.age_s, age_s(query, cluster->sampled_ns));
    }
    return link;
}

static bool describe_faults(const struct cluster *cluster, msgpack_zone *zone,
                            struct status *status)
{
    struct status_fault *faults = msgpack_zone_malloc(zone, MAX_FAULTS * sizeof *faults);
    size_t *count = &status->telemetry_fault_count;
    const struct session *session;
    const char *text;
    struct error fault;

    status->telemetry_faults = faults;
    if (!faults)
        return false;
    MAP_FOR_EACH(text, &cluster->scrape_faults) {
        if (*count < MAX_FAULTS)
            faults[(*count)++] = (struct status_fault){TELEMETRY_SCRAPE_FAULT, text};
    }
    MAP_FOR_EACH(session, &cluster->sessions) {
        if (*count < MAX_FAULTS && !links_match_nics(cluster, session, &fault))
            faults[(*count)++] =
                (struct status_fault){TELEMETRY_NICS_UNMATCHED, keep(zone, fault.text)};
    }
    return true;
}

static bool describe_links(struct cluster *cluster, const struct query *query, msgpack_zone *zone,
                           struct status *status)
{
    const size_t count = count_links(cluster);
    struct status_link *links = msgpack_zone_malloc(zone, count * sizeof *links);

    if (!links)
        return false;
    memset(links, 0, count * sizeof *links);
    if (!add_loads(cluster, links))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        links[i] = describe_link(cluster, query, i, links[i].has_load ? links[i].load_bps : NAN);
        links[i].name = keep(zone, fabric_link_name(cluster->fabric, i).text);
        if (!links[i].name)
            return false;
    }
    status->links = links;
    status->link_count = count;
    return true;
}

static void add_accounts(const struct attribution_worker *attribution_worker, msgpack_zone *zone,
                         struct status_job *jobs, struct status *status)
{
    status->dropped_records += recorder_dropped(attribution_worker->inbox);
    for (size_t i = 0; i < status->job_count; i++)
        store_summarise(attribution_worker->store, zone, &jobs[i]);
}

bool status_describe(struct cluster *cluster, const struct query *query, msgpack_zone *zone,
                     struct status *status)
{
    struct status_job *jobs = msgpack_zone_malloc(zone, map_count(&cluster->jobs) * sizeof *jobs);
    struct recorder *recorder = cluster->options.recorder;
    const struct cluster_job *job;

    *status = (struct status){
        .policy = cluster->options.engine.policy->name,
        .mode = settings_mode(&cluster->settings, NULL),
        .agents = (uint32_t)map_count(&cluster->sessions),
        .malformed_messages = cluster->malformed_messages,
        .dropped_messages = cluster->dropped_messages,
        .page_garbage = cluster->page_garbage,
        .dropped_events = cluster->dropped_events,
        .dropped_records = recorder ? recorder_dropped(recorder) : 0,
        .jobs = jobs,
        .agents_asked = query->asked_count,
        .agents_silent = query->awaited_count,
    };
    if (!jobs || !status_tenants_describe(cluster, &query->peer, zone, status))
        return false;
    MAP_FOR_EACH(job, &cluster->jobs) {
        if (access_sees_tenant(&query->peer, job->key.tenant))
            jobs[status->job_count++] = describe_job(job);
    }
    if (cluster->options.attribution_worker)
        add_accounts(cluster->options.attribution_worker, zone, jobs, status);
    return !access_sees_all(&query->peer) ||
           (describe_links(cluster, query, zone, status) && describe_faults(cluster, zone, status));
}
