#include "agent/host.h"

#include "agent/position.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* A copy of a list from the latest orders, with the names that it points to. */
struct kept_list {
    msgpack_zone *zone;
    void *items;
    size_t count;
};

struct host {
    char name[NAME_BYTES];
    char own_tenant[16];
    struct membership membership;
    struct map processes; /* by address */
    struct report_nic listed_nics[MESSAGE_MAX_NICS];
    struct sample_batcher batcher;
    bool wants_readings;

    uint64_t session;
    uint64_t serial;
    int64_t reported_ns;
    int64_t workers_reported_ns;
    bool owes_details;
    int64_t busy_ns; /* when a process last rang, or a count moved */
    bool has_news;
    bool owes_snapshot;
    bool is_counting; /* a member that reports in full had counted more, as of the last report */
    bool is_released;

    int64_t echoed_ns;
    uint64_t orders_serial;
    bool has_orders;
    uint64_t bytes_in_flight;
    struct kept_list limits;   /* of struct job_limit */
    struct kept_list settings; /* of struct ctl_setting */
    uint64_t settings_digest;
};

struct host *host_create(const char *name)
{
    struct host *host = calloc(1, sizeof *host);

    if (!host || !(host->membership.tracker = tracker_create())) {
        free(host);
        return NULL;
    }
    host->membership.shares =
        (struct fair_table){.capacity = SIZE_MAX, .tenant_capacity = MAX_MEMBERS_OF_A_TENANT};
    name_copy(host->name, name);
    snprintf(host->own_tenant, sizeof host->own_tenant, "%u", (unsigned)geteuid());
    return host;
}

struct tracker *host_tracker(const struct host *host)
{
    return host->membership.tracker;
}

void host_list_nics(struct host *host, const struct host_nics *nics)
{
    host->membership.nics = *nics;
    for (size_t i = 0; i < nics->count; i++)
        host->listed_nics[i] = (struct report_nic){host->membership.nics.items[i].name.text,
                                                   nics->items[i].nic.port > 0};
    host->owes_snapshot = true;
}

static void remove_departed(struct host *host)
{
    struct member *member;

    MAP_FOR_EACH(member, &host->membership.members) {
        if (!member->ranks)
            membership_remove(&host->membership, member);
    }
}

void host_destroy(struct host *host)
{
    if (!host)
        return;
    remove_departed(host);
    tracker_destroy(host->membership.tracker);
    outbox_clear(&host->membership.outbox);
    free(host->membership.scratch.items);
    msgpack_zone_free(host->limits.zone);
    msgpack_zone_free(host->settings.zone);
    free(host);
}

static uint64_t limit_bps(const struct host *host, const struct member_key *key)
{
    const struct job_limit *limits = host->limits.items;

    for (size_t i = 0; i < host->limits.count; i++) {
        if (strcmp(limits[i].job, key->job) == 0 &&
            (!*limits[i].tenant || strcmp(limits[i].tenant, key->tenant) == 0))
            return limits[i].rate_bps;
    }
    return GATE_FREE;
}

static bool has_untracked_sends(const struct host *host, const struct process *process)
{
    return process->untracked_sends_until_ns > host->reported_ns;
}

/*
 * A process's part of its job's limit. Nothing says how much it has to send outside reported
 * collectives, so such sends get one even part, and the collectives share the others by their
 * sizes. A process that is not sending gets a part to start with.
 */
static double part_of_limit(const struct host *host, const struct process *process)
{
    const double own_bytes = process_planned_bytes(process);
    const struct process *other;
    double all_bytes = 0;
    double count = 0;
    double planned_count = 0;
    double untracked_count = 0;

    MAP_FOR_EACH(other, &host->processes) {
        if (memcmp(&other->key, &process->key, sizeof other->key) != 0)
            continue;

        const double bytes = process_planned_bytes(other);

        all_bytes += bytes;
        count++;
        planned_count += bytes > 0;
        untracked_count += has_untracked_sends(host, other);
    }

    const double parts = has_untracked_sends(host, process) +
                         (own_bytes > 0 ? planned_count * own_bytes / all_bytes : 0);

    return parts > 0 ? parts / (planned_count + untracked_count) : 1 / fmax(count, 1);
}

/* A limit stands already, so no collective is too short for it to arrive in time. */
static uint64_t bytes_in_flight(const struct host *host, const struct member_key *key)
{
    return limit_bps(host, key) == GATE_FREE ? host->bytes_in_flight : 0;
}

static void write_gates(const struct host *host)
{
    const int64_t expiry_ns = host->is_released ? 0 : host->echoed_ns + GATE_LEASE_NS;
    const struct member *member;
    const struct process *process;

    MAP_FOR_EACH(member, &host->membership.members) {
        member_apply_order(member, expiry_ns);
        member_set_small_bytes(member, bytes_in_flight(host, &member->key));
    }
    MAP_FOR_EACH(process, &host->processes) {
        const uint64_t job_bps = limit_bps(host, &process->key);

        store_relaxed(&process->page->small_bytes,
                      page_small_bytes(bytes_in_flight(host, &process->key), 1));
        if (job_bps == GATE_FREE) {
            gate_open(&process->page->limit);
            continue;
        }

        const uint64_t own_bps = member_part_bps(job_bps, part_of_limit(host, process));

        gate_order(&process->page->limit, &(struct gate){expiry_ns, 0, own_bps, own_bps});
    }
}

void host_look(struct host *host, struct process *process, int64_t now_ns)
{
    host->busy_ns = now_ns;
    const struct member *member;

    process_read(process, &host->membership, now_ns);
    host->has_news |= host->membership.outbox.events.count > 0;
    MAP_FOR_EACH(member, &host->membership.members)
        host->has_news |= member_has_news(member);
    /* The split between ranks follows what they have to send. */
    if (host->has_orders)
        write_gates(host);
}

void host_release(struct host *host, bool is_released)
{
    if (is_released == host->is_released)
        return;
    host->is_released = is_released;
    tracker_release(host->membership.tracker, is_released);
    host->has_news = true;
    write_gates(host);
}

struct process *host_attach(struct host *host, struct page *page, const char *tenant,
                            int64_t now_ns, struct error *error)
{
    struct process *process = page ? process_create(page, tenant, error) : NULL;

    if (!process) {
        host->membership.garbage++;
        return NULL;
    }
    if (!map_put(&host->processes, &process, sizeof process, process)) {
        process_destroy(process, &host->membership, now_ns);
        (void)error_no_memory(error);
        return NULL;
    }
    host_look(host, process, now_ns);
    return process;
}

void host_detach(struct host *host, struct process *process, int64_t now_ns)
{
    map_remove(&host->processes, &process, sizeof process);
    process_destroy(process, &host->membership, now_ns);
    host->has_news = true;
}

void host_take_readings(struct host *host, const struct nic_readings *readings)
{
    host->has_news |= batcher_add(&host->batcher, readings);
}

bool host_claim_request(struct host *host)
{
    const bool wants_readings = host->wants_readings;

    host->wants_readings = false;
    return wants_readings;
}

static int64_t heartbeat_ns(const struct host *host)
{
    const bool is_idle =
        map_count(&host->processes) == 0 || host->reported_ns - host->busy_ns > HOST_IDLE_AFTER_NS;

    return is_idle ? HOST_IDLE_HEARTBEAT_NS : HOST_HEARTBEAT_NS;
}

void host_serve(struct host *host, int64_t now_ns)
{
    tracker_serve(host->membership.tracker, now_ns);
    host->has_news |= tracker_has_news(host->membership.tracker);
}

/* A lease is asked for one renewal before it is needed, and only then. */
int64_t host_deadline_ns(const struct host *host)
{
    const int64_t renewal_ns = host->reported_ns + HOST_RENEWAL_NS;
    int64_t deadline_ns =
        host->reported_ns + (host->is_counting ? HOST_SWEEP_NS : heartbeat_ns(host));
    const struct member *member;

    if (host->has_news)
        return 0;
    if (host->limits.count > 0)
        return renewal_ns;
    MAP_FOR_EACH(member, &host->membership.members)
        deadline_ns = clock_earlier(
            deadline_ns,
            clock_later(member_busy_ns(member, renewal_ns) - HOST_RENEWAL_NS, renewal_ns));
    return deadline_ns;
}

bool host_wants_answer(const struct host *host, int64_t silence_ns)
{
    return silence_ns >= heartbeat_ns(host) / 2;
}

/* Asks the processes to ring at their next small collective, or tells them not to trouble. */
static void set_asleep(const struct host *host, bool is_asleep)
{
    const struct process *process;

    MAP_FOR_EACH(process, &host->processes)
        store_relaxed(&process->page->agent_asleep, is_asleep);
}

static void report_workers(struct host *host, int64_t now_ns)
{
    struct process *process;
    struct member *member;

    if (!host->owes_snapshot && !host->owes_details &&
        now_ns - host->workers_reported_ns < WORKER_REPORT_NS)
        return;
    MAP_FOR_EACH(member, &host->membership.members)
        position_measure_lags(member);
    MAP_FOR_EACH(process, &host->processes)
        workers_report(&process->workers, host->owes_snapshot, &host->membership.outbox, now_ns);
    host->workers_reported_ns = now_ns;
    host->owes_details = false;
}

void host_report(struct host *host, struct report *report, int64_t now_ns)
{
    struct outbox *outbox = &host->membership.outbox;
    struct process *process;
    struct member *member;

    MAP_FOR_EACH(process, &host->processes)
        process_read(process, &host->membership, now_ns);
    report_workers(host, now_ns);
    host->is_counting = false;
    MAP_FOR_EACH(member, &host->membership.members) {
        host->busy_ns = member->is_recounted ? now_ns : host->busy_ns;
        host->is_counting |= member->is_recounted && member->order.reporting == REPORTING_FULL;
        member_report(member, host->owes_snapshot, outbox, now_ns);
    }
    /* A count that slips in just before the flag is set waits for the heartbeat, no longer. */
    set_asleep(host, !host->is_counting);
    host->reported_ns = now_ns;
    *report = (struct report){
        .session = host->session,
        .serial = ++host->serial,
        .is_snapshot = host->owes_snapshot,
        .is_released = host->is_released,
        .host = host->name,
        .stamp_ns = now_ns,
        .garbage = host->membership.garbage,
        .heartbeat_ns = heartbeat_ns(host),
        .settings = host->settings.items,
        .setting_count = host->owes_snapshot ? host->settings.count : 0,
        .listed_nics = host->listed_nics,
        .listed_nic_count = host->owes_snapshot ? host->membership.nics.count : 0,
        .are_nics_given = host->membership.nics.is_given,
    };
    outbox_fill(outbox, report);
    outbox->is_incomplete |= !tracker_report(host->membership.tracker, report, now_ns);
    report->own_tenant = report->member_count > 0 ? host->own_tenant : NULL;
    batcher_fill(&host->batcher, report);
    host->has_news = false;
}

void host_reported(struct host *host, bool was_sent)
{
    host->owes_snapshot = !was_sent || host->membership.outbox.is_incomplete;
    outbox_empty(&host->membership.outbox);
    remove_departed(host);
}

static void take_orders(struct host *host, const struct orders *orders)
{
    struct member *member;

    MAP_FOR_EACH(member, &host->membership.members) {
        member->order = (struct member_order){0};
        for (size_t i = 0; i < orders->order_count; i++) {
            if (orders->orders[i].member == member->id)
                member->order = orders->orders[i];
        }
        member->wanted_details |= member->order.wanted_details;
        if (member->order.wanted_launches > 0)
            member->wanted_launches = member->order.wanted_launches;
        host->owes_details |= member->wanted_details != 0 || member->wanted_launches != 0;
        for (size_t i = 0; i < orders->policy_snapshot_count; i++) {
            if (orders->policy_snapshots[i].member == member->id)
                member->policy_snapshot = orders->policy_snapshots[i];
        }
    }
}

/* Empties the list, and returns room for so many bytes of items, or NULL. */
static void *renew(struct kept_list *list, size_t bytes)
{
    list->count = 0;
    if (bytes == 0 || (!list->zone && !(list->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE))))
        return NULL;
    msgpack_zone_clear(list->zone);
    return list->items = msgpack_zone_malloc(list->zone, bytes);
}

static bool keep_name(const struct kept_list *list, const char **name)
{
    char *copy = msgpack_zone_malloc(list->zone, NAME_BYTES);

    if (copy)
        name_copy(copy, *name);
    *name = copy;
    return copy != NULL;
}

/* These leave out what memory does not suffice for. */
static void keep_limits(struct kept_list *list, const struct orders *orders)
{
    struct job_limit *limits = renew(list, orders->limit_count * sizeof *limits);

    for (size_t i = 0; limits && i < orders->limit_count; i++) {
        struct job_limit *limit = &limits[list->count];

        *limit = orders->limits[i];
        list->count += keep_name(list, &limit->job) && keep_name(list, &limit->tenant);
    }
}

static void keep_settings(struct host *host, const struct orders *orders)
{
    struct kept_list *list = &host->settings;
    struct ctl_setting *settings = renew(list, orders->setting_count * sizeof *settings);

    for (size_t i = 0; settings && i < orders->setting_count; i++) {
        struct ctl_setting *setting = &settings[list->count];

        *setting = orders->settings[i];
        list->count += keep_name(list, &setting->job) && keep_name(list, &setting->tenant);
    }
    host->settings_digest = orders->settings_digest;
}

uint64_t host_settings_digest(const struct host *host)
{
    return host->settings_digest;
}

void host_report_settings(const struct host *host, bool is_snapshot, struct report *report,
                          int64_t now_ns)
{
    *report = (struct report){.is_snapshot = is_snapshot,
                              .host = host->name,
                              .stamp_ns = now_ns,
                              .settings = host->settings.items,
                              .setting_count = is_snapshot ? host->settings.count : 0,
                              .is_visit = true,
                              .settings_digest = host->settings_digest};
}

void host_pass_on_settings(struct host *host, const struct orders *orders)
{
    keep_settings(host, orders);
    host->owes_snapshot = true;
    host->has_news = true;
}

static void put_in_force(struct host *host, const struct orders *orders)
{
    host->has_orders = orders->order_count > 0 || orders->limit_count > 0;
    host->bytes_in_flight = orders->bytes_in_flight;
    host->owes_snapshot |= orders->wants_snapshot;
    host->wants_readings |= orders->wants_sample;
    take_orders(host, orders);
    host->has_news |= orders->wants_snapshot || host->owes_details;
    keep_limits(&host->limits, orders);
    if (orders->has_settings)
        keep_settings(host, orders);
    write_gates(host);
}

void host_note_stall(struct host *host)
{
    host->owes_snapshot = true;
}

void host_begin_session(struct host *host, uint64_t session)
{
    host->session = session;
    tracker_lose_scheduler(host->membership.tracker);
    put_in_force(host, &(struct orders){.wants_snapshot = true});
}

/* The stamp is the epoch: it is ours, so it means the same to whichever scheduler echoes it. */
bool host_obey(struct host *host, const struct orders *orders)
{
    const bool is_later = orders->stamp_ns != host->echoed_ns
                              ? orders->stamp_ns > host->echoed_ns
                              : orders->serial > host->orders_serial;
    const struct member *member;

    if (orders->session != host->session || !is_later || orders->stamp_ns > host->reported_ns)
        return false;
    host->echoed_ns = orders->stamp_ns;
    host->orders_serial = orders->serial;
    put_in_force(host, orders);
    tracker_obey(host->membership.tracker, orders);
    MAP_FOR_EACH(member, &host->membership.members)
        member_note_orders(member, orders);
    return true;
}
