#include "agent/uplink.h"

#include "agent/courier.h"
#include "agent/probe.h"
#include "common/base/random.h"
#include "common/rpc/endpoints.h"

#include <sys/random.h>
#include <unistd.h>

/* How long a report that wants an answer may go without one: a busy host asks twice more. */
#define SILENCE_NS (2 * HOST_HEARTBEAT_NS + GATE_LEASE_NS)

/* Messages taken at a time, so that the processes are never kept waiting for long. */
#define MAX_RECEIPTS 256

/* How long a standby that is down may keep a starting agent from the first scheduler. */
#define VISIT_NS (250 * MILLISECOND_NS)

struct uplink {
    struct host *host;
    struct log *log;
    struct channel channel;
    struct probe probe; /* toward the first scheduler, while we are with another */
    struct courier couriers[ENDPOINTS_MAX]; /* toward each scheduler but the first */
    const char *endpoints[ENDPOINTS_MAX];
    size_t endpoint_count;
    size_t current;
    int64_t heard_ns;  /* or when we began to listen */
    int64_t silent_ns; /* when we give up, unless we hear before; NEVER_NS while owed nothing */
    int64_t echoed_ns; /* the stamp that was last answered */
    bool is_blocked;   /* the last report could not be sent */
    bool is_visiting;  /* a standby, on the way to the first scheduler */
    enum {
        UNTRIED,
        ANSWERS,
        SILENT,
        REFUSES,
    } state;
    char endpoint_text[];
};

static uint64_t new_session(int64_t now_ns)
{
    uint64_t bits = 0;

    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = (uint64_t)getpid();
    return random_mix(bits, (uint64_t)now_ns);
}

static bool dial(struct uplink *uplink, size_t index, int64_t now_ns, struct error *error)
{
    uplink->current = index;
    uplink->heard_ns = now_ns;
    uplink->silent_ns = now_ns + (uplink->is_visiting ? VISIT_NS : HOST_HEARTBEAT_NS + SILENCE_NS);
    host_begin_session(uplink->host, new_session(now_ns));
    probe_stop(&uplink->probe);
    return channel_connect(&uplink->channel, uplink->endpoints[index], error) &&
           (index == 0 || uplink->is_visiting ||
            probe_start(&uplink->probe, uplink->endpoints[0], uplink->channel.key, error));
}

struct uplink *uplink_create(const char *endpoints, const struct key *key, struct host *host,
                             struct log *log, int64_t now_ns, struct error *error)
{
    const size_t text_bytes = strlen(endpoints) + 1;
    struct uplink *uplink = calloc(1, sizeof *uplink + text_bytes);

    if (!uplink) {
        (void)error_no_memory(error);
        return NULL;
    }
    uplink->host = host;
    uplink->log = log;
    uplink->channel.key = key;
    memcpy(uplink->endpoint_text, endpoints, text_bytes);
    if (endpoints_split(uplink->endpoint_text, uplink->endpoints, &uplink->endpoint_count, error) &&
        dial(uplink, 0, now_ns, error)) {
        for (size_t i = 1; i < uplink->endpoint_count; i++)
            uplink->couriers[i] =
                (struct courier){.channel.key = key, .endpoint = uplink->endpoints[i]};
        return uplink;
    }
    uplink_destroy(uplink);
    return NULL;
}

static void visit(struct uplink *uplink, size_t index, int64_t now_ns)
{
    struct error error;

    uplink->is_visiting = index > 0;
    if (!dial(uplink, index, now_ns, &error))
        log_warning(uplink->log, "%s", error.text);
}

void uplink_visit_standbys(struct uplink *uplink, int64_t now_ns)
{
    if (uplink->endpoint_count > 1)
        visit(uplink, uplink->endpoint_count - 1, now_ns);
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    probe_close(&uplink->probe);
    for (size_t i = 1; i < uplink->endpoint_count; i++)
        channel_close(&uplink->couriers[i].channel);
    channel_close(&uplink->channel);
    free(uplink);
}

bool uplink_wait(struct uplink *uplink, int fd)
{
    int64_t deadline_ns =
        clock_earlier(clock_earlier(host_deadline_ns(uplink->host), uplink->silent_ns),
                      probe_deadline_ns(&uplink->probe));

    for (size_t i = 1; i < uplink->endpoint_count; i++)
        deadline_ns = clock_earlier(deadline_ns, courier_deadline_ns(&uplink->couriers[i]));
    return channel_wait(&uplink->channel, ZMQ_POLLIN | (uplink->is_blocked ? ZMQ_POLLOUT : 0), fd,
                        deadline_ns);
}

static void take(struct uplink *uplink, const struct message *message, int64_t now_ns)
{
    const char *endpoint = uplink->endpoints[uplink->current];

    if (message->type == MESSAGE_REPLY)
        log_warning(uplink->log, "%s refuses: %s", endpoint, message->as.reply.text);
    if (message->type != MESSAGE_ORDERS || !host_obey(uplink->host, &message->as.orders))
        return;
    if (uplink->is_visiting) {
        uplink->silent_ns = now_ns;
        return;
    }
    if (uplink->state != ANSWERS)
        log_info(uplink->log, "the scheduler at %s answers", endpoint);
    uplink->state = ANSWERS;
    uplink->heard_ns = now_ns;
    uplink->silent_ns = NEVER_NS;
    uplink->echoed_ns = message->as.orders.stamp_ns;
    /* Its threads go only now: before, one might have kept us waiting for a name to resolve. */
    if (uplink->current == 0)
        probe_close(&uplink->probe);
}

static void receive(struct uplink *uplink, int64_t now_ns)
{
    for (int i = 0; i < MAX_RECEIPTS; i++) {
        struct message message;
        struct error error;
        const enum channel_result receipt =
            channel_receive(&uplink->channel, NULL, &message, &error);

        if (receipt == CHANNEL_EMPTY)
            return;
        if (receipt == CHANNEL_MESSAGE)
            take(uplink, &message, now_ns);
        else
            log_warning(uplink->log, "dropped a message from %s: %s",
                        uplink->endpoints[uplink->current], error.text);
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
    uplink->is_blocked = !channel_send(&uplink->channel, NULL, &message);
    host_reported(uplink->host, !uplink->is_blocked);
}

static void give_up(struct uplink *uplink, int64_t now_ns)
{
    const char *endpoint = uplink->endpoints[uplink->current];
    struct error error;

    if (!channel_check_accepted(&uplink->channel, &error)) {
        if (uplink->state != REFUSES)
            log_warning(uplink->log, "%s refuses: %s", endpoint, error.text);
        uplink->state = REFUSES;
    } else if (uplink->state != SILENT && uplink->state != REFUSES) {
        log_warning(uplink->log,
                    "no scheduler answers at %s; jobs run uncoordinated until one does", endpoint);
        uplink->state = SILENT;
    }
    if (!dial(uplink, (uplink->current + 1) % uplink->endpoint_count, now_ns, &error))
        log_warning(uplink->log, "%s", error.text);
}

/* A job whose hosts are with different schedulers runs free, so all return to the first. */
static void go_back(struct uplink *uplink, int64_t now_ns)
{
    struct error error;

    log_info(uplink->log, "the scheduler at %s is back", uplink->endpoints[0]);
    uplink->state = UNTRIED;
    if (!dial(uplink, 0, now_ns, &error))
        log_warning(uplink->log, "%s", error.text);
}

static void serve_couriers(struct uplink *uplink, int64_t now_ns)
{
    const bool keeps_all = uplink->state == ANSWERS && host_settings_digest(uplink->host) != 0;

    for (size_t i = 1; i < uplink->endpoint_count; i++) {
        struct courier *courier = &uplink->couriers[i];

        if (keeps_all && i != uplink->current)
            courier_serve(courier, uplink->host, uplink->log, now_ns);
        else
            courier_stop(courier);
    }
}

void uplink_serve(struct uplink *uplink, int64_t now_ns)
{
    receive(uplink, now_ns);
    if (now_ns >= uplink->silent_ns && uplink->is_visiting)
        visit(uplink, uplink->current - 1, now_ns);
    else if (now_ns >= uplink->silent_ns)
        give_up(uplink, now_ns);
    else if (probe_has_answer(&uplink->probe, uplink->log, now_ns))
        go_back(uplink, now_ns);
    serve_couriers(uplink, now_ns);
    if (now_ns >= host_deadline_ns(uplink->host) ||
        (uplink->is_blocked && channel_can_send(&uplink->channel)))
        report(uplink, host_wants_answer(uplink->host, now_ns - uplink->heard_ns), now_ns);
}

void uplink_flush(struct uplink *uplink, int64_t deadline_ns)
{
    int64_t stamp_ns = NEVER_NS;

    for (int64_t now_ns; uplink->echoed_ns < stamp_ns && (now_ns = clock_now_ns()) < deadline_ns;) {
        if (stamp_ns == NEVER_NS && channel_can_send(&uplink->channel)) {
            report(uplink, true, now_ns);
            stamp_ns = now_ns;
        }
        channel_wait(&uplink->channel, stamp_ns == NEVER_NS ? ZMQ_POLLOUT : ZMQ_POLLIN, -1,
                     deadline_ns);
        receive(uplink, clock_now_ns());
    }
}
