#include "plugin/transport/tcp/subflows.h"

#include <linux/tcp.h>
#include <string.h>
#include <sys/resource.h>

/* Long enough for a SYN to be sent again once. */
#define DIAL_TIMEOUT_NS (2 * SECOND_NS)

static bool open_socket(const struct subflows *subflows, struct outgoing *stream,
                        struct error *error)
{
    *stream = (struct outgoing){0};
    if (!dialer_open(&stream->dialer, subflows->invitation, &subflows->device->dial_retries, error))
        return false;
    tcp_device_tune(subflows->device, subflows->traffic_class, stream->dialer.line.fd);
    return true;
}

bool subflows_open(struct subflows *subflows, uint16_t port, struct error *error)
{
    struct outgoing *first = subflows->sockets;

    for (size_t i = 0; i < SUBFLOW_SOCKETS; i++)
        subflows->sockets[i].dialer.line.fd = -1;
    subflows->used = (struct socket_set){{first}, 1};
    subflows->greeted_count = 1;
    if (!open_socket(subflows, first, error))
        return false;
    if (port == 0 || dialer_dial_from(&first->dialer, port))
        return true;
    line_close(&first->dialer.line);
    return open_socket(subflows, first, error);
}

void subflows_close(struct subflows *subflows)
{
    for (size_t i = 0; i < SUBFLOW_SOCKETS && subflows->used.count > 0; i++)
        line_close(&subflows->sockets[i].dialer.line);
}

struct outgoing *subflows_choose(struct subflows *subflows)
{
    subflows->latest = subflows->latest + 1 < subflows->used.count ? subflows->latest + 1 : 0;
    return subflows->used.items[subflows->latest];
}

static bool has_notice_waiting(const struct socket_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct segment *notice = &set->items[i]->notice;

        if (notice->frame.kind != TCP_MESSAGE && segment_unwritten_bytes(notice) > 0)
            return true;
    }
    return false;
}

bool subflows_owe_notice(const struct subflows *subflows)
{
    return has_notice_waiting(&subflows->used) || has_notice_waiting(&subflows->retired);
}

void subflows_write(struct subflows *subflows)
{
    for (size_t i = 0; i < subflows->retired.count; i++)
        outgoing_write(subflows->retired.items[i], subflows->fault);
    for (size_t i = 0; i < subflows->used.count; i++)
        outgoing_write(subflows->used.items[i], subflows->fault);
}

static struct outgoing *find_port(const struct socket_set *set, uint16_t port)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->items[i]->port == port)
            return set->items[i];
    }
    return NULL;
}

static void discard_next(struct subflows *subflows)
{
    for (size_t i = 0; i < subflows->next.count; i++) {
        if (!find_port(&subflows->used, subflows->next.items[i]->port))
            line_close(&subflows->next.items[i]->dialer.line);
    }
    subflows->next.count = 0;
    subflows->dialed_ns = 0;
}

/* Returns whether they are all gone. */
static bool close_retired(struct subflows *subflows)
{
    struct socket_set *retired = &subflows->retired;

    while (retired->count > 0 && !retired->items[retired->count - 1]->first &&
           line_is_hung_up(&retired->items[retired->count - 1]->dialer.line))
        line_close(&retired->items[--retired->count]->dialer.line);
    return retired->count == 0;
}

/* A job that ran out of descriptors would fail, here or at a peer that has as many. */
static bool leaves_room(int fd)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

static bool dial_next(struct subflows *subflows, const struct subflow_ports *ports)
{
    struct outgoing *spare = subflows->sockets;
    struct error ignored;

    for (size_t i = 0; i < ports->count; i++) {
        struct outgoing *kept = find_port(&subflows->used, ports->ports[i]);

        if (find_port(&subflows->next, ports->ports[i]))
            return false;
        while (!kept && spare->dialer.line.fd >= 0)
            spare++;
        if (!kept && !open_socket(subflows, spare, &ignored))
            return false;
        subflows->next.items[subflows->next.count++] = kept ? kept : spare;
        if (kept)
            continue;
        spare->port = ports->ports[i];
        if (!leaves_room(spare->dialer.line.fd) || !dialer_dial_from(&spare->dialer, spare->port))
            return false;
    }
    return true;
}

static enum readiness await_next(const struct subflows *subflows)
{
    for (size_t i = 0; i < subflows->next.count; i++) {
        const struct outgoing *stream = subflows->next.items[i];
        const enum progress progress =
            find_port(&subflows->used, stream->port) ? PROGRESS_DONE : dialer_poll(&stream->dialer);

        if (progress == PROGRESS_DONE)
            continue;
        return progress == PROGRESS_WAITING &&
                       clock_now_ns() < subflows->dialed_ns + DIAL_TIMEOUT_NS
                   ? READINESS_WAITING
                   : READINESS_FAILED;
    }
    return READINESS_READY;
}

static enum readiness prepare(void *context, const struct subflow_ports *ports, bool is_new)
{
    struct subflows *subflows = context;
    enum readiness readiness = READINESS_FAILED;

    if (is_new)
        discard_next(subflows);
    if (subflows->dialed_ns == 0 && (subflows_owe_notice(subflows) || !close_retired(subflows)))
        return READINESS_WAITING;
    if (subflows->dialed_ns == 0 && dial_next(subflows, ports))
        subflows->dialed_ns = clock_now_ns();
    if (subflows->dialed_ns != 0)
        readiness = await_next(subflows);
    if (readiness == READINESS_FAILED)
        discard_next(subflows);
    return readiness;
}

/* A socket that has waited for long may have been closed by the receiver, which it has not greeted.
 */
static bool greet_next(struct subflows *subflows)
{
    struct fault harmless = {.place = "tcp, which stays on its path"};

    if (await_next(subflows) != READINESS_READY)
        return false;
    for (size_t i = 0; i < subflows->next.count; i++) {
        struct outgoing *stream = subflows->next.items[i];

        if (find_port(&subflows->used, stream->port))
            continue;
        if (!dialer_finish(&stream->dialer, &harmless))
            return false;
        subflows->greeted_count++;
    }
    return true;
}

static bool commit(void *context)
{
    struct subflows *subflows = context;

    if (!greet_next(subflows)) {
        discard_next(subflows);
        return false;
    }
    for (size_t i = 0; i < subflows->used.count; i++) {
        struct outgoing *stream = subflows->used.items[i];
        const bool is_kept = find_port(&subflows->next, stream->port);

        stream->notice = (struct segment){.frame = {.kind = is_kept ? TCP_NOTICE : TCP_LAST_NOTICE,
                                                    .stream_count = subflows->greeted_count}};
        outgoing_append(stream, &stream->notice);
        if (!is_kept)
            subflows->retired.items[subflows->retired.count++] = stream;
    }
    subflows->used = subflows->next;
    subflows->next.count = 0;
    subflows->dialed_ns = 0;
    subflows_write(subflows);
    return true;
}

/* Time in which the receiver had no room says nothing of the path. */
static void measure(void *context, struct subflow_meter *meters)
{
    struct subflows *subflows = context;

    close_retired(subflows);
    for (size_t i = 0; i < subflows->used.count; i++) {
        struct tcp_info info = {0};

        getsockopt(subflows->used.items[i]->dialer.line.fd, IPPROTO_TCP, TCP_INFO, &info,
                   &(socklen_t){sizeof info});
        meters[i] = (struct subflow_meter){info.tcpi_bytes_acked,
                                           (int64_t)(info.tcpi_busy_time - info.tcpi_rwnd_limited) *
                                               MICROSECOND_NS};
    }
}

const struct steered_calls subflows_calls = {prepare, commit, measure};
