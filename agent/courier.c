#include "agent/courier.h"

#include "common/base/clock.h"

#define VISIT_INTERVAL_NS SECOND_NS

/* An answer wakes nobody. One that takes longer than this is found before the next visit. */
#define ANSWER_NS (25 * MILLISECOND_NS)

int64_t courier_deadline_ns(const struct courier *courier)
{
    return courier->channel.socket ? courier->due_ns : NEVER_NS;
}

void courier_stop(struct courier *courier)
{
    channel_disconnect(&courier->channel);
}

static void visit(struct courier *courier, const struct host *host, bool is_snapshot,
                  int64_t now_ns)
{
    struct message message = {.type = MESSAGE_REPORT};

    host_report_settings(host, is_snapshot, &message.as.report, now_ns);
    if (!channel_send(&courier->channel, NULL, &message))
        return;
    courier->sent_ns = now_ns;
    courier->due_ns = now_ns + ANSWER_NS;
}

/* Returns whether the standby wants the settings. One that has hung answers many old visits. */
static bool take_answers(struct courier *courier, struct host *host)
{
    struct message message;
    struct error ignored;

    while (channel_receive(&courier->channel, NULL, &message, &ignored) == CHANNEL_MESSAGE) {
        if (message.type != MESSAGE_ORDERS || message.as.orders.stamp_ns != courier->sent_ns)
            continue;
        if (message.as.orders.has_settings)
            host_pass_on_settings(host, &message.as.orders);
        return message.as.orders.wants_snapshot;
    }
    return false;
}

void courier_serve(struct courier *courier, struct host *host, struct log *log, int64_t now_ns)
{
    const bool has_news = host_settings_digest(host) != courier->sent_digest;
    struct error error;

    if (now_ns < courier->due_ns && !has_news)
        return;
    courier->sent_digest = host_settings_digest(host);
    courier->due_ns = now_ns + VISIT_INTERVAL_NS;
    /* ZeroMQ does not try again where it was turned away, but the key may yet be listed. */
    if (!courier->channel.socket || !channel_check_accepted(&courier->channel, &error)) {
        if (!channel_connect(&courier->channel, courier->endpoint, &error))
            log_warning(log, "%s", error.text);
        return;
    }

    const bool is_wanted = take_answers(courier, host);

    if (is_wanted || has_news || now_ns - courier->sent_ns >= VISIT_INTERVAL_NS)
        visit(courier, host, is_wanted, now_ns);
}
