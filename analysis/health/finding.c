#include "analysis/health/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void finding_name(struct finding *finding, struct health_worker *worker)
{
    uint32_t place = finding_named(finding->worker_count++);

    for (; place > 0 && finding->workers[place - 1]->rank > worker->rank; place--) {
        if (place < HEALTH_MAX_NAMED)
            finding->workers[place] = finding->workers[place - 1];
    }
    if (place < HEALTH_MAX_NAMED)
        finding->workers[place] = worker;
}

void finding_name_connection(struct finding *finding, struct health_worker *from,
                             struct health_worker *to)
{
    const uint32_t count = finding_named(finding->connection_count);

    for (uint32_t i = 0; i < count; i++) {
        if (finding->connections[i][0] == from && finding->connections[i][1] == to)
            return;
    }
    if (count < HEALTH_MAX_NAMED) {
        finding->connections[count][0] = from;
        finding->connections[count][1] = to;
    }
    finding->connection_count++;
}

void finding_say(struct finding *finding, const char *format, ...)
{
    const size_t length = strlen(finding->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(finding->text + length, sizeof finding->text - length, format, arguments);
    va_end(arguments);
}

static void say_worker(struct finding *finding, const struct health_worker *worker)
{
    finding_say(finding, "rank %" PRIu32 " on %s", worker->rank, worker->host);
}

void finding_say_culprits(struct finding *finding)
{
    say_worker(finding, finding->workers[0]);
    if (finding->worker_count == 2) {
        finding_say(finding, " and ");
        say_worker(finding, finding->workers[1]);
    } else if (finding->worker_count > 2) {
        finding_say(finding, " and %s more", finding_number(finding->worker_count - 1).text);
    }
}

void finding_say_connections(struct finding *finding)
{
    finding_say(finding, "from ");
    say_worker(finding, finding->connections[0][0]);
    finding_say(finding, " to ");
    say_worker(finding, finding->connections[0][1]);
    if (finding->connection_count > 1)
        finding_say(finding, ", and on %s more connection%s",
                    finding_number(finding->connection_count - 1).text,
                    finding->connection_count > 2 ? "s" : "");
}

struct phrase finding_number(uint64_t number)
{
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct phrase phrase = {""};
    char *end = phrase.text;

    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return phrase;
}

const char *finding_kind(uint64_t shape)
{
    static const char *const names[COLLECTIVE_KINDS + 1] = {
        [COLLECTIVE_ALLREDUCE] = "all-reduce",
        [COLLECTIVE_ALLGATHER] = "all-gather",
        [COLLECTIVE_REDUCESCATTER] = "reduce-scatter",
        [COLLECTIVE_ALLTOALL] = "all-to-all",
        [COLLECTIVE_BROADCAST] = "broadcast",
        [COLLECTIVE_REDUCE] = "reduce",
        [COLLECTIVE_SENDRECV] = "send",
        [COLLECTIVE_KINDS] = "collective",
    };

    return names[launch_kind(shape)];
}
