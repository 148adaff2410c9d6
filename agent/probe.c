#include "agent/probe.h"

#include "common/base/clock.h"

#define RETRY_NS SECOND_NS

/* An answer wakes nobody. One that takes longer than this is found at the next heartbeat. */
#define ANSWER_NS (25 * MILLISECOND_NS)

/* A scheduler may answer pings and still be of no use, as when it refuses this host's reports. */
#define FIRST_REST_NS (4 * SECOND_NS)
#define LONGEST_REST_NS (32 * SECOND_NS)

bool probe_start(struct probe *probe, const char *endpoint, const struct key *key,
                 struct error *error)
{
    probe->channel.key = key;
    probe->endpoint = endpoint;
    probe->next_ping_ns = 0;
    probe->answer_due_ns = NEVER_NS;
    return channel_connect(&probe->channel, endpoint, error);
}

void probe_stop(struct probe *probe)
{
    channel_disconnect(&probe->channel);
}

void probe_close(struct probe *probe)
{
    probe->rest_ns = 0;
    if (probe->channel.context)
        channel_close(&probe->channel);
}

int64_t probe_deadline_ns(const struct probe *probe)
{
    return probe->channel.socket ? probe->answer_due_ns : NEVER_NS;
}

static bool take_answer(struct probe *probe)
{
    struct message message;
    struct error ignored;

    return channel_receive(&probe->channel, NULL, &message, &ignored) == CHANNEL_MESSAGE &&
           message.type == MESSAGE_REPLY && !message.as.reply.refused;
}

static void begin_rest(struct probe *probe, int64_t now_ns)
{
    probe->answered_ns = now_ns;
    probe->rest_ns =
        probe->rest_ns == 0 ? FIRST_REST_NS : clock_earlier(2 * probe->rest_ns, LONGEST_REST_NS);
}

static void ping(struct probe *probe, int64_t now_ns)
{
    const struct message message = {MESSAGE_REQUEST, .as.request = {.command = "ping"}};

    if (!channel_send(&probe->channel, NULL, &message))
        return;
    probe->next_ping_ns = now_ns + RETRY_NS;
    probe->answer_due_ns = now_ns + ANSWER_NS;
}

/* ZeroMQ does not try again where it was turned away, but the key may yet be put on the list. */
static void redial_if_refused(struct probe *probe, struct log *log, int64_t now_ns)
{
    struct error error;

    probe->checked_ns = now_ns;
    if (!channel_check_accepted(&probe->channel, &error) &&
        !channel_connect(&probe->channel, probe->endpoint, &error))
        log_warning(log, "%s", error.text);
}

bool probe_has_answer(struct probe *probe, struct log *log, int64_t now_ns)
{
    if (!probe->channel.socket)
        return false;
    if (take_answer(probe)) {
        begin_rest(probe, now_ns);
        return true;
    }
    if (now_ns >= probe->answer_due_ns)
        probe->answer_due_ns = NEVER_NS;
    if (!channel_can_send(&probe->channel)) {
        probe->next_ping_ns = 0; /* the last went with its connection */
        if (now_ns - probe->checked_ns >= RETRY_NS)
            redial_if_refused(probe, log, now_ns);
    } else if (now_ns >= probe->next_ping_ns && now_ns - probe->answered_ns >= probe->rest_ns) {
        ping(probe, now_ns);
    }
    return false;
}
