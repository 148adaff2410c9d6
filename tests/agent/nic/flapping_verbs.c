/*
 * A libibverbs with one card, "mlx5_0", of four NDR streams. Its events come from the FIFO that
 * FLAPPING_EVENTS names: 'd' takes its port down, and anything else brings it up.
 */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_get_device_list
#define EXPORTED __attribute__((visibility("default")))

static struct ibv_device card = {.name = "mlx5_0"};
static struct ibv_context opened;
static bool is_down;

EXPORTED struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *devices[] = {&card, NULL};

    if (num_devices)
        *num_devices = 1;
    return devices;
}

EXPORTED void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

EXPORTED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    const char *path = getenv("FLAPPING_EVENTS");

    opened = (struct ibv_context){.device = device, .async_fd = path ? open(path, O_RDWR) : -1};
    return &opened;
}

EXPORTED int ibv_close_device(struct ibv_context *context)
{
    return close(context->async_fd);
}

EXPORTED int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                            struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num;
    *(struct ibv_port_attr *)port_attr = (struct ibv_port_attr){
        .state = is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE, .active_width = 2, .active_speed = 128};
    return 0;
}

EXPORTED int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    char letter;

    if (read(context->async_fd, &letter, 1) != 1)
        return -1;
    is_down = letter == 'd';
    event->event_type = is_down ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE;
    return 0;
}

EXPORTED void ibv_ack_async_event(struct ibv_async_event *event)
{
    (void)event;
}
