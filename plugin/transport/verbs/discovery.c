#include "plugin/transport/verbs/discovery.h"

#include "common/base/array.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/host/bounds.h"
#include "plugin/transport/host/selector.h"
#include "plugin/transport/verbs/gid.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* With one of these loaded, ibv_reg_mr() takes GPU memory. */
static const char *const peer_memory_modules[] = {
    "kernel/mm/memory_peers/nv_mem",
    "kernel/mm/memory_peers/nv_mem_nc",
    "module/nvidia_peermem",
};

static int find_pointer_support(const struct verbs_port *port)
{
    int support = NCCL_POINTER_HOST;

    for (size_t i = 0; i < COUNT_OF(peer_memory_modules); i++) {
        if (sysfs_resolve(sysfs_root(), "%s/version", peer_memory_modules[i]).text[0])
            support |= NCCL_POINTER_CUDA;
    }
    /* A kernel and driver that know DMA-BUF get as far as complaining of the descriptor. */
    if (port->ibv.reg_dmabuf_mr && !port->ibv.reg_dmabuf_mr(port->domain, 0, 0, 0, -1, 0) &&
        errno != EOPNOTSUPP && errno != EPROTONOSUPPORT)
        support |= NCCL_POINTER_DMABUF;
    return support;
}

/* Sysfs knows speeds that are newer than our copy of libibverbs' header. */
static int find_speed_mbps(const struct verbs_port *port)
{
    const double mbps = nic_speed_bps(&port->nic, sysfs_root()) / 1e6;

    return mbps >= 1 && mbps < INT32_MAX ? (int)mbps : UNKNOWN_SPEED_MBPS;
}

/*
 * A card's ports and virtual functions each have a PCI address, such as 0000:3b:01.2, but share one
 * slot. NCCL learns that from a common path, that of the first function, and distinct port numbers.
 */
static void place_on_card(struct verbs_port *port, const struct verbs_ports *earlier)
{
    static const char first_function[] = "00.0";

    port->pci_path = nic_pci_path(&port->nic, sysfs_root());
    port->port_of_card = port->nic.port;

    char *function = strrchr(port->pci_path.text, ':');

    if (!function || strlen(++function) != strlen(first_function))
        return;
    if (setting_number("NCCL_IB_MERGE_VFS", 1))
        memcpy(function, first_function, sizeof first_function);
    else
        function[strlen(first_function) - 1] = '0';
    for (int i = 0; i < earlier->count; i++)
        port->port_of_card += strcmp(earlier->items[i]->pci_path.text, port->pci_path.text) == 0;
}

/* Copies `described`, and gives the port a context of its own, so that ports close in any order. */
static struct verbs_port *open_port(const struct verbs_port *described, struct ibv_device *device,
                                    struct error *error)
{
    struct verbs_port *port = error_allocate(sizeof *port, error);
    struct gid gid;

    if (!port)
        return NULL;
    *port = *described;
    port->references = 1;
    port->context = port->ibv.open_device(device);
    port->domain = port->context ? port->ibv.alloc_pd(port->context) : NULL;
    verbs_registry_init(&port->registry, &port->ibv, port->domain, port->settings.relaxes_ordering);
    if (!port->domain)
        error_format(error, "cannot open it: %s", strerror(errno));
    if (!port->domain || !gid_choose(port, &gid, error)) {
        verbs_port_release(port);
        return NULL;
    }
    port->speed_mbps = find_speed_mbps(port);
    port->pointer_support = find_pointer_support(port);
    return port;
}

static bool is_usable(struct verbs_port *port, struct ibv_context *context)
{
    struct ibv_port_attr *attributes = &port->attributes;

    *attributes = (struct ibv_port_attr){0};
    return selector_admits(setting_text("NCCL_IB_HCA"), port->nic.device, port->nic.port) &&
           port->ibv.query_port(context, port->nic.port, attributes) == 0 &&
           attributes->state == IBV_PORT_ACTIVE &&
           (verbs_port_is_roce(port) || attributes->link_layer == IBV_LINK_LAYER_INFINIBAND);
}

static void add_ports_of(struct ibv_device *device, struct verbs_port *described,
                         struct verbs_ports *ports)
{
    /* A container sees all of the host's cards, but may open only its own. */
    struct ibv_context *context = described->ibv.open_device(device);
    struct ibv_device_attr card = {0};

    if (!context || described->ibv.query_device(context, &card) != 0)
        logger_info("verbs: leaving out %s: %s", device->name, strerror(errno));
    described->guid = card.sys_image_guid;
    described->max_queue_pairs = card.max_qp;

    for (int number = 1; number <= card.phys_port_cnt && ports->count < MAX_PORTS; number++) {
        struct error error;

        described->nic = nic_make(device->name, (uint8_t)number);
        if (!is_usable(described, context))
            continue;
        place_on_card(described, ports);
        if ((ports->items[ports->count] = open_port(described, device, &error)))
            ports->count++;
        else
            logger_warn("verbs: leaving out %s:%d: %s", device->name, number, error.text);
    }
    if (context)
        described->ibv.close_device(context);
}

bool verbs_ports_open(struct verbs_ports *ports, struct error *error)
{
    struct verbs_port described = {.owner = getpid()};
    struct interfaces interfaces;
    int device_count = 0;

    ports->count = 0;
    if (setting_number("NCCL_IB_DISABLE", 0))
        return error_set(error, "NCCL_IB_DISABLE is set; unset it, or change TACTUS_TRANSPORT");
    if (!verbs_library_open(&described.ibv, VERBS_FOR_DATA, error) ||
        !interfaces_find(&interfaces, error))
        return false;
    described.bootstrap = interfaces.items[0];
    described.settings = verbs_settings_read();

    struct ibv_device **devices = described.ibv.get_device_list(&device_count);

    if (devices) {
        for (int i = 0; i < device_count; i++)
            add_ports_of(devices[i], &described, ports);
        described.ibv.free_device_list(devices);
    }
    return ports->count > 0 ||
           error_set(error,
                     "no usable port on %d RDMA devices; compare NCCL_IB_HCA with the active ports "
                     "in `ibv_devinfo`",
                     devices ? device_count : 0);
}
