#include "agent/uplink.h"

#include "agent/pinger.h"
#include "agent/settings_relay.h"
#include "common/base/random.h"

/* How long a report that wants an answer may go without one: a busy host asks twice more. */
#define SILENCE_NS (2 * HOST_HEARTBEAT_NS + GATE_LEASE_NS)

/* Messages taken at a time, so that the processes are never kept waiting for long. */
#define MAX_MESSAGES 256

/* How long a standby that is down may keep a starting agent from the first scheduler. */
#define VISIT_NS (250 * MILLISECOND_NS)

/* How long we stay away from a scheduler that answers pings but refuses this host's reports. */
#define SHUN_NS (30 * SECOND_NS)

struct known_scheduler {
    const char *endpoint;
    struct pinger pinger;
    struct settings_relay relay;
    int64_t shunned_until_ns;
};

struct uplink {
    struct host *host;
    struct log *log;
    struct line *line;
    struct random random;
    struct known_scheduler schedulers[ENDPOINTS_MAX];
    size_t scheduler_count;
    int64_t due_ns; /* when it expects to be served next */

    /* The scheduler that we are with. */
    size_t current;
    int64_t heard_ns;    /* or when we began to listen */
    int64_t silent_ns;   /* when we give up, unless we hear before; NEVER_NS while owed nothing */
    int64_t answered_ns; /* the stamp that it last echoed */
    bool is_blocked;
    bool is_visiting; /* a standby, on the way to the first scheduler */
    bool is_unsteady;
    bool has_refused; /* a report, since its last orders */
    enum {
        UNTRIED,
        ANSWERS,
        SILENT,
        REFUSES,
    } state;
    char endpoint_text[];
};

static const char *current_endpoint(const struct uplink *uplink)
{
    return uplink->schedulers[uplink->current].endpoint;
}

static bool dial(struct uplink *uplink, size_t index, int64_t now_ns, struct error *error)
{
    uplink->current = index;
    uplink->heard_ns = now_ns;
    uplink->silent_ns = now_ns + (uplink->is_visiting ? VISIT_NS : HOST_HEARTBEAT_NS + SILENCE_NS);
    uplink->is_unsteady = false;
    uplink->has_refused = false;
    host_begin_session(uplink->host, random_next(&uplink->random));
    return uplink->line->connect(uplink->line, current_endpoint(uplink), error);
}

static void redial(struct uplink *uplink, size_t index, int64_t now_ns)
{
    struct error error;

    if (!dial(uplink, index, now_ns, &error))
        log_warning(uplink->log, "%s", error.text);
}

static bool start(struct uplink *uplink, const struct uplink_options *options, int64_t now_ns,
                  struct error *error)
{
    const char *endpoints[ENDPOINTS_MAX];
    size_t count;

    if (!endpoints_split(uplink->endpoint_text, endpoints, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        uplink->schedulers[i] = (struct known_scheduler){
            .endpoint = endpoints[i],
            .pinger = {.line = options->lines[1 + 2 * i], .endpoint = endpoints[i]},
            .relay = {.line = options->lines[2 + 2 * i], .endpoint = endpoints[i]}};
    uplink->scheduler_count = count;
    /* Even if it is to visit standbys first, so that a wrong first endpoint fails at once. */
    if (!dial(uplink, 0, now_ns, error))
        return false;
    uplink->is_visiting = options->visits_standbys && count > 1;
    if (uplink->is_visiting)
        redial(uplink, count - 1, now_ns);
    return true;
}

struct uplink *uplink_create(const struct uplink_options *options, int64_t now_ns,
                             struct error *error)
{
    const size_t text_bytes = strlen(options->endpoints) + 1;
    struct uplink *uplink = error_allocate(sizeof *uplink + text_bytes, error);

    if (!uplink)
        return NULL;
    uplink->host = options->host;
    uplink->log = options->log;
    uplink->line = options->lines[0];
    uplink->random.state = options->seed;
    memcpy(uplink->endpoint_text, options->endpoints, text_bytes);
    if (start(uplink, options, now_ns, error))
        return uplink;
    uplink_destroy(uplink);
    return NULL;
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    for (size_t i = 0; i < uplink->scheduler_count; i++) {
        const struct known_scheduler *scheduler = &uplink->schedulers[i];

        scheduler->pinger.line->close(scheduler->pinger.line);
        scheduler->relay.line->close(scheduler->relay.line);
    }
    uplink->line->close(uplink->line);
    free(uplink);
}

int64_t uplink_deadline_ns(const struct uplink *uplink)
{
    int64_t deadline_ns = clock_earlier(host_deadline_ns(uplink->host), uplink->silent_ns);

    deadline_ns = clock_earlier(deadline_ns, tracker_deadline_ns(host_tracker(uplink->host)));
    for (size_t i = 0; i < uplink->scheduler_count; i++) {
        const struct known_scheduler *scheduler = &uplink->schedulers[i];

        deadline_ns = clock_earlier(deadline_ns, pinger_deadline_ns(&scheduler->pinger));
        deadline_ns = clock_earlier(deadline_ns, settings_relay_deadline_ns(&scheduler->relay));
    }
    return deadline_ns;
}

bool uplink_is_blocked(const struct uplink *uplink)
{
    return uplink->is_blocked;
}

int64_t uplink_answered_ns(const struct uplink *uplink)
{
    return uplink->answered_ns;
}

static void take_orders(struct uplink *uplink, const struct orders *orders, int64_t now_ns)
{
    if (!host_obey(uplink->host, orders))
        return;
    if (uplink->is_visiting) {
        uplink->silent_ns = now_ns;
        return;
    }
    if (uplink->state != ANSWERS) {
        struct pinger *pinger = &uplink->schedulers[uplink->current].pinger;

        log_info(uplink->log, "the scheduler at %s answers", current_endpoint(uplink));
        /* Its threads go only now: before, one might have been waiting for a name to resolve. */
        pinger_stop(pinger);
        pinger->line->close(pinger->line);
    }
    uplink->state = ANSWERS;
    uplink->heard_ns = now_ns;
    uplink->silent_ns = NEVER_NS;
    uplink->answered_ns = orders->stamp_ns;
    uplink->is_unsteady = orders->is_unsteady;
    uplink->has_refused = false;
}

static void receive(struct uplink *uplink, int64_t now_ns)
{
    for (int i = 0; i < MAX_MESSAGES; i++) {
        struct message message;
        struct error error;
        const enum channel_result result = uplink->line->receive(uplink->line, &message, &error);

        if (result == CHANNEL_EMPTY)
            return;
        if (result != CHANNEL_MESSAGE) {
            log_warning(uplink->log, "dropped a message from %s: %s", current_endpoint(uplink),
                        error.text);
        } else if (message.type == MESSAGE_ORDERS) {
            take_orders(uplink, &message.as.orders, now_ns);
        } else if (message.type == MESSAGE_REPLY) {
            log_warning(uplink->log, "%s refuses: %s", current_endpoint(uplink),
                        message.as.reply.text);
            uplink->has_refused = true;
        }
    }
}

static void report(struct uplink *uplink, bool wants_answer, int64_t now_ns)
{
    struct message message = {.type = MESSAGE_REPORT};

    host_report(uplink->host, &message.as.report, now_ns);
    message.as.report.wants_answer = wants_answer;
    message.as.report.is_visit = uplink->is_visiting;
    if (wants_answer)
        uplink->silent_ns = clock_earlier(uplink->silent_ns, now_ns + SILENCE_NS);
    uplink->is_blocked = !uplink->line->send(uplink->line, &message);
    host_reported(uplink->host, !uplink->is_blocked);
}

void uplink_report_now(struct uplink *uplink, int64_t now_ns)
{
    report(uplink, true, now_ns);
}

static void give_up(struct uplink *uplink, int64_t now_ns)
{
    struct error error;

    if (!uplink->line->check_accepted(uplink->line, &error)) {
        if (uplink->state != REFUSES)
            log_warning(uplink->log, "%s refuses: %s", current_endpoint(uplink), error.text);
        uplink->state = REFUSES;
    } else if (uplink->state != SILENT && uplink->state != REFUSES) {
        log_warning(uplink->log,
                    "no scheduler answers at %s; jobs run uncoordinated until one does",
                    current_endpoint(uplink));
        uplink->state = SILENT;
    }
    if (uplink->has_refused)
        uplink->schedulers[uplink->current].shunned_until_ns = now_ns + SHUN_NS;
    redial(uplink, (uplink->current + 1) % uplink->scheduler_count, now_ns);
}

static bool is_better(const struct uplink *uplink, size_t index, bool is_steady)
{
    const bool is_current_steady = !uplink->is_unsteady;

    return is_steady == is_current_steady ? index < uplink->current : is_steady;
}

/* Pings each scheduler that could be better than ours, and moves to the first that is. */
static void look_for_better(struct uplink *uplink, int64_t now_ns)
{
    for (size_t i = 0; i < uplink->scheduler_count; i++) {
        struct known_scheduler *scheduler = &uplink->schedulers[i];

        if (i == uplink->current || uplink->is_visiting || !is_better(uplink, i, true) ||
            now_ns < scheduler->shunned_until_ns) {
            pinger_stop(&scheduler->pinger);
            continue;
        }

        const enum ping_answer answer = pinger_serve(&scheduler->pinger, uplink->log, now_ns);

        if (answer == PING_UNANSWERED || !is_better(uplink, i, answer == PING_STEADY))
            continue;
        if (i < uplink->current)
            log_info(uplink->log, "the scheduler at %s is back", scheduler->endpoint);
        else
            log_warning(uplink->log, "the scheduler at %s keeps stalling; moving to %s",
                        current_endpoint(uplink), scheduler->endpoint);
        pinger_stop(&scheduler->pinger);
        uplink->state = UNTRIED;
        redial(uplink, i, now_ns);
    }
}

static void relay_settings(struct uplink *uplink, int64_t now_ns)
{
    const bool keeps_all = uplink->state == ANSWERS && host_settings_digest(uplink->host) != 0;

    for (size_t i = 1; i < uplink->scheduler_count; i++) {
        struct settings_relay *relay = &uplink->schedulers[i].relay;

        if (keeps_all && i != uplink->current)
            settings_relay_serve(relay, uplink->host, uplink->log, now_ns);
        else
            settings_relay_stop(relay);
    }
}

void uplink_serve(struct uplink *uplink, int64_t now_ns)
{
    if (uplink->due_ns > 0 && now_ns - uplink->due_ns > GATE_LEASE_NS)
        host_note_stall(uplink->host);
    receive(uplink, now_ns);
    if (now_ns >= uplink->silent_ns && uplink->is_visiting) {
        uplink->is_visiting = uplink->current > 1;
        redial(uplink, uplink->current - 1, now_ns);
    } else if (now_ns >= uplink->silent_ns) {
        give_up(uplink, now_ns);
    }
    look_for_better(uplink, now_ns);
    relay_settings(uplink, now_ns);
    host_serve(uplink->host, now_ns);
    if (now_ns >= host_deadline_ns(uplink->host) ||
        (uplink->is_blocked && uplink->line->can_send(uplink->line)))
        report(uplink, host_wants_answer(uplink->host, now_ns - uplink->heard_ns), now_ns);
    uplink->due_ns = clock_later(uplink_deadline_ns(uplink), now_ns);
}
