#include "agent/pinger.h"

#include "common/base/clock.h"

#define PING_INTERVAL_NS (500 * MILLISECOND_NS)
#define REDIAL_NS SECOND_NS

void pinger_stop(struct pinger *pinger)
{
    if (pinger->is_started)
        pinger->line->disconnect(pinger->line);
    pinger->is_started = false;
}

int64_t pinger_deadline_ns(const struct pinger *pinger)
{
    return pinger->is_started ? pinger->due_ns : NEVER_NS;
}

static void dial(struct pinger *pinger, struct log *log, int64_t now_ns)
{
    struct error error;

    pinger->is_started = pinger->line->connect(pinger->line, pinger->endpoint, &error);
    pinger->next_ping_ns = now_ns;
    pinger->checked_ns = now_ns;
    pinger->due_ns = now_ns + LINE_ANSWER_NS;
    if (pinger->is_started)
        return;
    pinger->failed_until_ns = now_ns + REDIAL_NS;
    log_warning(log, "%s", error.text);
}

/* A scheduler that has hung answers many old pings at once, and the last says how it is now. */
static enum ping_answer take_answers(struct line *line)
{
    enum ping_answer answer = PING_UNANSWERED;
    struct message message;
    struct error ignored;

    while (line->receive(line, &message, &ignored) == CHANNEL_MESSAGE) {
        if (message.type == MESSAGE_REPLY && !message.as.reply.refused)
            answer = message.as.reply.is_unsteady ? PING_UNSTEADY : PING_STEADY;
    }
    return answer;
}

static void ping(struct pinger *pinger, int64_t now_ns)
{
    const struct message message = {MESSAGE_REQUEST, .as.request = {.command = REQUEST_PING}};

    if (now_ns < pinger->next_ping_ns || !pinger->line->send(pinger->line, &message))
        return;
    pinger->next_ping_ns = now_ns + PING_INTERVAL_NS;
    pinger->due_ns = now_ns + LINE_ANSWER_NS;
}

/* ZeroMQ does not try again where it was turned away, but the key may yet be put on the list. */
static void redial_if_refused(struct pinger *pinger, struct log *log, int64_t now_ns)
{
    struct error error;

    if (now_ns - pinger->checked_ns < REDIAL_NS)
        return;
    pinger->checked_ns = now_ns;
    if (!pinger->line->check_accepted(pinger->line, &error))
        dial(pinger, log, now_ns);
}

enum ping_answer pinger_serve(struct pinger *pinger, struct log *log, int64_t now_ns)
{
    if (!pinger->is_started) {
        if (now_ns >= pinger->failed_until_ns)
            dial(pinger, log, now_ns);
        return PING_UNANSWERED;
    }

    const enum ping_answer answer = take_answers(pinger->line);

    if (now_ns >= pinger->due_ns)
        pinger->due_ns =
            now_ns < pinger->next_ping_ns ? pinger->next_ping_ns : now_ns + PING_INTERVAL_NS;
    if (pinger->line->can_send(pinger->line)) {
        ping(pinger, now_ns);
    } else {
        pinger->next_ping_ns = now_ns; /* the last went with its connection */
        redial_if_refused(pinger, log, now_ns);
    }
    return answer;
}
