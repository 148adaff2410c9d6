#include "agent/settings_relay.h"

#include "common/base/clock.h"

#define VISIT_INTERVAL_NS SECOND_NS

int64_t settings_relay_deadline_ns(const struct settings_relay *relay)
{
    return relay->is_started ? relay->due_ns : NEVER_NS;
}

void settings_relay_stop(struct settings_relay *relay)
{
    if (relay->is_started)
        relay->line->disconnect(relay->line);
    relay->is_started = false;
}

static void visit(struct settings_relay *relay, const struct host *host, bool is_snapshot,
                  int64_t now_ns)
{
    struct message message = {.type = MESSAGE_REPORT};

    host_report_settings(host, is_snapshot, &message.as.report, now_ns);
    if (!relay->line->send(relay->line, &message))
        return;
    relay->sent_ns = now_ns;
    relay->due_ns = now_ns + LINE_ANSWER_NS;
}

/* Returns whether the standby wants the settings. One that has hung answers many old visits. */
static bool take_answers(struct settings_relay *relay, struct host *host)
{
    struct message message;
    struct error ignored;

    while (relay->line->receive(relay->line, &message, &ignored) == CHANNEL_MESSAGE) {
        if (message.type != MESSAGE_ORDERS || message.as.orders.stamp_ns != relay->sent_ns)
            continue;
        if (message.as.orders.has_settings)
            host_pass_on_settings(host, &message.as.orders);
        return message.as.orders.wants_snapshot;
    }
    return false;
}

void settings_relay_serve(struct settings_relay *relay, struct host *host, struct log *log,
                          int64_t now_ns)
{
    const bool has_news = host_settings_digest(host) != relay->sent_digest;
    struct error error;

    if (now_ns < relay->due_ns && !has_news)
        return;
    relay->sent_digest = host_settings_digest(host);
    relay->due_ns = now_ns + VISIT_INTERVAL_NS;
    /* ZeroMQ does not try again where it was turned away, but the key may yet be listed. */
    if (!relay->is_started || !relay->line->check_accepted(relay->line, &error)) {
        relay->is_started = relay->line->connect(relay->line, relay->endpoint, &error);
        if (!relay->is_started)
            log_warning(log, "%s", error.text);
        return;
    }

    const bool is_wanted = take_answers(relay, host);

    if (is_wanted || has_news || now_ns - relay->sent_ns >= VISIT_INTERVAL_NS)
        visit(relay, host, is_wanted, now_ns);
}
