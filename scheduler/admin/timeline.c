#include "scheduler/admin/timeline.h"

#include "analysis/recording/labels.h"
#include "scheduler/admin/job_choice.h"
#include "scheduler/admin/status_health.h"
#include "scheduler/admin/timeline_relay.h"
#include "scheduler/core/access.h"

/* Of one timeline. They bound the scheduler's work, and a file that a browser has to open. */
#define MAX_LAUNCHES (1 << 18)
#define MAX_TRACKS (MAX_LAUNCHES / 2)

/* Hosts are asked for about one part's worth so often, whoever wants it. */
#define STEP_NS (10 * MILLISECOND_NS)

/* For the last host that was asked. */
#define PATIENCE_NS SECOND_NS

/* At once. A tenant may have one, and no tenant gets the last few. */
#define MAX_TIMELINES 8
#define OPERATORS_TIMELINES 2

/* Against a tenant's quota, so many tracks or launches count as an entry of a report. */
#define ITEMS_IN_AN_ENTRY 16

struct timeline_host {
    uint64_t session;
    size_t track_count;
    bool is_awaited;
    bool has_answered;
};

struct pending_timeline {
    LIST_ENTRY(pending_timeline) in_waiting;
    struct job_key job;
    struct map hosts;          /* by session */
    struct map_entry *unasked; /* a cursor into those */
    size_t awaited_count;
    size_t track_count;
    size_t omitted_tracks;
    uint32_t max_launches; /* of a track */
    int64_t asked_ns;
    int64_t last_step_ns;
    struct timeline_relay relay;
};

static void destroy(struct pending_timeline *timeline)
{
    map_free_values(&timeline->hosts);
    timeline_relay_clear(&timeline->relay);
    free(timeline);
}

static const struct cluster_job *find_running(const struct admin *admin, const char *name,
                                              const char *tenant)
{
    const struct cluster_job *job;

    MAP_FOR_EACH(job, &admin->registry->jobs) {
        if (job->is_running && strcmp(job->key.name, name) == 0 &&
            (!*tenant || strcmp(job->key.tenant, tenant) == 0))
            return job;
    }
    return NULL;
}

static bool choose_job(const struct admin *admin, const struct peer *peer,
                       const struct request *request, const struct cluster_job **job,
                       struct error *error)
{
    const char *tenant = access_sees_all(peer) ? request->tenant : peer->identity.name;
    char slurm_name[NAME_BYTES];

    if (*request->tenant && strcmp(request->tenant, tenant) != 0)
        return error_set(error, "it shows only the jobs of tenant %s", tenant);
    *job = find_running(admin, request->job, tenant);
    if (!*job && labels_name_slurm_job(request->job, slurm_name))
        *job = find_running(admin, slurm_name, tenant);
    if (!*job)
        return error_set(error,
                         "no job named %s is running%s%s, and a timeline is read from a job's "
                         "processes",
                         request->job, *tenant ? " for tenant " : "", tenant);
    return *tenant || job_choice_check_sole(admin, (*job)->key.name, NULL, error);
}

static bool check_room(const struct timelines *timelines, const struct peer *peer,
                       struct error *error)
{
    const bool is_tenant = !access_sees_all(peer);
    const struct pending_timeline *other;
    size_t count = is_tenant ? OPERATORS_TIMELINES : 0;

    LIST_FOREACH(other, &timelines->waiting, in_waiting) {
        if (is_tenant && identity_equals(&other->relay.peer.identity, &peer->identity))
            return error_set(error, "it gathers one timeline at a time for a tenant; try again");
        count++;
    }
    return count < MAX_TIMELINES || error_set(error, "it is busy with other timelines; try again");
}

/* Agents do not follow a rank that is alone. */
static bool has_tracks(const struct cluster_member *member)
{
    return member->communicator && member->communicator->size > 1;
}

/* Members whose agents have gone count as those of session 0, which nobody answers for. */
static uint64_t session_of(const struct cluster_member *member)
{
    return member->session ? member->session->id : 0;
}

static bool plan(struct pending_timeline *timeline, const struct cluster_job *job,
                 struct error *error)
{
    const struct cluster_member *member;

    LIST_FOREACH(member, &job->members, in_job) {
        const uint64_t session = session_of(member);

        if (!has_tracks(member))
            continue;
        if (timeline->track_count + member->rank_count > MAX_TRACKS) {
            timeline->omitted_tracks += member->rank_count;
            continue;
        }

        struct timeline_host *host =
            map_get_or_add(&timeline->hosts, &session, sizeof session, sizeof *host);

        if (!host)
            return error_no_memory(error);
        host->session = session;
        host->track_count += member->rank_count;
        timeline->track_count += member->rank_count;
    }
    if (timeline->track_count == 0)
        return error_set(error, "job %s has no communicator of several ranks", job->key.name);
    timeline->unasked = timeline->hosts.entries;
    timeline->max_launches = timeline->track_count > MAX_LAUNCHES / TIMELINE_TRACK_LAUNCHES
                                 ? (uint32_t)(MAX_LAUNCHES / timeline->track_count)
                                 : TIMELINE_TRACK_LAUNCHES;
    return true;
}

static size_t count_items(const struct pending_timeline *timeline, size_t track_count)
{
    return track_count * (1 + timeline->max_launches);
}

static bool charge(const struct admin *admin, const struct pending_timeline *timeline,
                   struct error *error)
{
    const struct peer *peer = &timeline->relay.peer;

    return access_sees_all(peer) ||
           quota_spend(admin->registry->quotas, peer->identity.name,
                       count_items(timeline, timeline->track_count) / ITEMS_IN_AN_ENTRY,
                       admin->context->now_ns, error) ||
           error_set(error, "tenant %s asks for timelines too often; try again",
                     peer->identity.name);
}

static bool start(struct timelines *timelines, const struct peer *peer,
                  const struct cluster_job *job, struct error *error)
{
    const struct admin *admin = timelines->admin;
    struct pending_timeline *timeline = error_allocate(sizeof *timeline, error);

    if (!timeline)
        return false;
    timeline->job = job->key;
    timeline->asked_ns = admin->context->now_ns;
    timeline->relay = (struct timeline_relay){.context = admin->context, .peer = *peer};
    if (!plan(timeline, job, error) || !charge(admin, timeline, error)) {
        destroy(timeline);
        return false;
    }
    LIST_INSERT_HEAD(&timelines->waiting, timeline, in_waiting);
    timeline_relay_send(&timeline->relay,
                        (struct timeline_part){.job = job->key.name,
                                               .tenant = job->key.tenant,
                                               .asked_ns = timeline->asked_ns,
                                               .max_launches = timeline->max_launches,
                                               .omitted_tracks = timeline->omitted_tracks,
                                               .health = status_health_of_job(admin, peer, job),
                                               .is_unsteady = admin->context->stalls.is_unsteady});
    return true;
}

void timelines_begin(struct timelines *timelines, const struct peer *peer,
                     const struct request *request)
{
    struct scheduler_context *context = timelines->admin->context;
    const struct cluster_job *job = NULL;
    struct error error;

    if (choose_job(timelines->admin, peer, request, &job, &error) &&
        check_room(timelines, peer, &error) && start(timelines, peer, job, &error))
        return;

    const struct reply reply = {
        .refused = true, .text = error.text, .is_unsteady = context->stalls.is_unsteady};

    context_send(context, peer, &(struct message){MESSAGE_REPLY, .as.reply = reply});
}

static bool is_of_job(const struct pending_timeline *timeline, const struct cluster_member *member)
{
    return member && has_tracks(member) &&
           memcmp(&member->job->key, &timeline->job, sizeof timeline->job) == 0;
}

static void ask_host(const struct admin *admin, struct pending_timeline *timeline,
                     struct timeline_host *host)
{
    struct session *session =
        map_get(&admin->registry->sessions, &host->session, sizeof host->session);
    struct cluster_member *member;

    if (!session)
        return;
    MAP_FOR_EACH(member, &session->members) {
        if (is_of_job(timeline, member))
            member->wanted_launches = timeline->max_launches;
    }
    context_touch_session(admin->context, session);
    host->is_awaited = true;
    timeline->awaited_count++;
}

static void step(const struct admin *admin, struct pending_timeline *timeline)
{
    for (size_t items = 0; timeline->unasked && items < TIMELINE_PART_ITEMS;) {
        struct timeline_host *host = map_next(&timeline->unasked);

        ask_host(admin, timeline, host);
        items += count_items(timeline, host->track_count);
    }
    timeline->last_step_ns = admin->context->now_ns;
}

/* Takes no more than was asked for, whatever the agent has sent. Returns how many tracks. */
static size_t take_tracks(struct pending_timeline *timeline, const struct timeline_host *host,
                          const struct session *session, const struct report *report)
{
    const int64_t read_ns =
        clock_later(report->stamp_ns + session->clock_offset_ns, timeline->asked_ns);
    size_t count = 0;

    for (size_t i = 0; i < report->track_count && count < host->track_count; i++) {
        struct report_track own = report->tracks[i];
        const struct cluster_member *member =
            map_get(&session->members, &own.member, sizeof own.member);

        if (!is_of_job(timeline, member) || own.rank >= member->communicator->size)
            continue;
        if (own.launch_list_count > timeline->max_launches) {
            own.launches += own.launch_list_count - timeline->max_launches;
            own.launch_list_count = timeline->max_launches;
        }
        timeline_relay_add(&timeline->relay,
                           (struct timeline_track){.host = session->host,
                                                   .communicator = member->communicator->id,
                                                   .size = member->communicator->size,
                                                   .read_ns = read_ns,
                                                   .report = own});
        count++;
    }
    return count;
}

void timelines_note_report(struct timelines *timelines, const struct session *session,
                           const struct report *report)
{
    struct pending_timeline *timeline;

    if (report->track_count == 0)
        return;
    LIST_FOREACH(timeline, &timelines->waiting, in_waiting) {
        struct timeline_host *host = map_get(&timeline->hosts, &session->id, sizeof session->id);

        if (!host || !host->is_awaited || take_tracks(timeline, host, session, report) == 0)
            continue;
        host->is_awaited = false;
        host->has_answered = true;
        timeline->awaited_count--;
    }
}

static void add_unknown(struct pending_timeline *timeline, const struct cluster_member *member)
{
    for (size_t i = 0; i < member->rank_count; i++)
        timeline_relay_add(
            &timeline->relay,
            (struct timeline_track){.host = member->session ? member->session->host : "",
                                    .communicator = member->communicator->id,
                                    .size = member->communicator->size,
                                    .is_unknown = true,
                                    .report = {.rank = member->ranks[i].rank, .gpu = ""}});
}

static void finish(const struct admin *admin, struct pending_timeline *timeline)
{
    const struct cluster_job *job =
        map_get(&admin->registry->jobs, &timeline->job, sizeof timeline->job);

    for (const struct cluster_member *member = job ? LIST_FIRST(&job->members) : NULL; member;
         member = LIST_NEXT(member, in_job)) {
        const uint64_t session = session_of(member);
        struct timeline_host *host = map_get(&timeline->hosts, &session, sizeof session);

        if (!has_tracks(member) || !host || host->has_answered ||
            member->rank_count > host->track_count)
            continue;
        host->track_count -= member->rank_count;
        add_unknown(timeline, member);
    }
    timeline_relay_send(&timeline->relay, (struct timeline_part){.is_last = true});
}

static int64_t due_ns(const struct timelines *timelines, const struct pending_timeline *timeline)
{
    if (timeline->unasked)
        return timelines->next_step_ns;
    return timeline->last_step_ns + (timeline->awaited_count > 0 ? PATIENCE_NS : 0);
}

void timelines_settle(struct timelines *timelines)
{
    const int64_t now_ns = timelines->admin->context->now_ns;
    struct pending_timeline *oldest_unasked = NULL;

    for (struct pending_timeline *timeline = LIST_FIRST(&timelines->waiting), *next; timeline;
         timeline = next) {
        next = LIST_NEXT(timeline, in_waiting);
        if (now_ns < due_ns(timelines, timeline))
            continue;
        if (timeline->unasked) {
            oldest_unasked = timeline;
            continue;
        }
        finish(timelines->admin, timeline);
        LIST_REMOVE(timeline, in_waiting);
        destroy(timeline);
    }
    if (!oldest_unasked)
        return;
    step(timelines->admin, oldest_unasked);
    timelines->next_step_ns = now_ns + STEP_NS;
}

int64_t timelines_deadline_ns(const struct timelines *timelines)
{
    const struct pending_timeline *timeline;
    int64_t deadline_ns = NEVER_NS;

    LIST_FOREACH(timeline, &timelines->waiting, in_waiting)
        deadline_ns = clock_earlier(deadline_ns, due_ns(timelines, timeline));
    return deadline_ns;
}

void timelines_clear(struct timelines *timelines)
{
    for (struct pending_timeline *timeline = LIST_FIRST(&timelines->waiting), *next; timeline;
         timeline = next) {
        next = LIST_NEXT(timeline, in_waiting);
        destroy(timeline);
    }
    LIST_INIT(&timelines->waiting);
}
