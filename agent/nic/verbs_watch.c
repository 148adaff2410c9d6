#include "agent/nic/verbs_watch.h"

#include "common/nic/verbs_library.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

struct verbs_watch {
    struct verbs_library ibv;
    int epoll_fd;
    struct ibv_context *contexts[MESSAGE_MAX_NICS]; /* NULL where there is none */
    uint8_t ports[MESSAGE_MAX_NICS];
};

static bool open_port(struct verbs_watch *watch, struct ibv_device **devices, const struct nic *nic,
                      uint32_t index)
{
    while (*devices && strcmp((*devices)->name, nic->device) != 0)
        devices++;

    struct ibv_context *context = *devices ? watch->ibv.open_device(*devices) : NULL;

    if (!context)
        return false;
    watch->contexts[index] = context;
    watch->ports[index] = nic->port;
    if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK) == 0)
        epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, context->async_fd,
                  &(struct epoll_event){.events = EPOLLIN, .data.u32 = index});
    return true;
}

static bool open_ports(struct verbs_watch *watch, const struct nic_list *list)
{
    struct ibv_device **devices = NULL;
    bool has_any = false;
    struct error ignored;

    for (uint32_t i = 0; i < list->count; i++) {
        if (list->nics[i].port == 0)
            continue;
        if (!devices && (!verbs_library_open(&watch->ibv, VERBS_FOR_EVENTS, &ignored) ||
                         !(devices = watch->ibv.get_device_list(NULL))))
            return false;
        has_any |= open_port(watch, devices, &list->nics[i], i);
    }
    if (devices)
        watch->ibv.free_device_list(devices);
    return has_any;
}

struct verbs_watch *verbs_watch_open(const struct nic_list *list)
{
    struct verbs_watch *watch = calloc(1, sizeof *watch);

    if (!watch)
        return NULL;
    watch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (watch->epoll_fd >= 0 && open_ports(watch, list))
        return watch;
    verbs_watch_close(watch);
    return NULL;
}

static void close_port(struct verbs_watch *watch, size_t index)
{
    struct ibv_context *context = watch->contexts[index];

    if (!context)
        return;
    epoll_ctl(watch->epoll_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
    watch->ibv.close_device(context);
    watch->contexts[index] = NULL;
}

void verbs_watch_close(struct verbs_watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < COUNT_OF(watch->contexts); i++)
        close_port(watch, i);
    if (watch->epoll_fd >= 0)
        close(watch->epoll_fd);
    free(watch);
}

int verbs_watch_fd(const struct verbs_watch *watch)
{
    return watch ? watch->epoll_fd : -1;
}

/* A device that has failed is let go, or its driver could not be reloaded. */
static bool take_event(struct verbs_watch *watch, size_t index)
{
    struct ibv_async_event event;

    if (watch->ibv.get_async_event(watch->contexts[index], &event) != 0) {
        if (errno != EAGAIN)
            close_port(watch, index);
        return false;
    }

    const enum ibv_event_type type = event.event_type;

    watch->ibv.ack_async_event(&event);
    if (type == IBV_EVENT_DEVICE_FATAL)
        close_port(watch, index);
    return type == IBV_EVENT_PORT_ACTIVE || type == IBV_EVENT_PORT_ERR ||
           type == IBV_EVENT_DEVICE_FATAL;
}

bool verbs_watch_drain(struct verbs_watch *watch)
{
    struct epoll_event ready[MESSAGE_MAX_NICS];
    const int count = watch ? epoll_wait(watch->epoll_fd, ready, COUNT_OF(ready), 0) : 0;
    bool has_changed = false;

    for (int i = 0; i < count; i++)
        has_changed |= take_event(watch, ready[i].data.u32);
    return has_changed;
}

/* Both figures are a single bit, whose place indexes these. */
static double speed_bps(const struct ibv_port_attr *attributes)
{
    static const double streams[] = {1, 4, 8, 12, 2};
    static const double stream_bps[] = {2.5e9, 5e9, 10e9, 10e9, 14e9, 25e9, 50e9, 100e9};
    const unsigned width = (unsigned)ffs(attributes->active_width) - 1;
    const unsigned speed = (unsigned)ffs(attributes->active_speed) - 1;

    return width < COUNT_OF(streams) && speed < COUNT_OF(stream_bps)
               ? streams[width] * stream_bps[speed]
               : 0;
}

void verbs_watch_complete(const struct verbs_watch *watch, size_t index,
                          struct port_reading *reading)
{
    struct ibv_port_attr attributes = {0};

    if (!watch || !watch->contexts[index] || reading->state == LINK_DOWN ||
        (reading->state == LINK_UP && reading->speed_bps > 0) ||
        watch->ibv.query_port(watch->contexts[index], watch->ports[index], &attributes) != 0)
        return;
    reading->state = attributes.state >= IBV_PORT_ACTIVE ? LINK_UP : LINK_DOWN;
    if (reading->speed_bps == 0 && reading->state == LINK_UP)
        reading->speed_bps = speed_bps(&attributes);
}
