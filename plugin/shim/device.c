#include "plugin/shim/device.h"

#include "plugin/nccl/properties.h"
#include "plugin/observer/nics.h"
#include "plugin/transport/host/sysfs.h"
#include "plugin/transport/tcp/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NCCL lists a port a second time under this suffix where it has a direct path to the GPU. */
#define DIRECT_SUFFIX "_dma"

static bool get(const struct device_source *source, int device,
                struct nccl_properties_v12 *properties)
{
    *properties = properties_unknown();
    return source->get_properties(device, properties) == NCCL_SUCCESS && properties->name;
}

/*
 * NCCL adds the PCI function to a port's number, so that says nothing by itself. It does tell apart
 * the ports of one device, which are listed together.
 */
static void name_nic(const struct device_source *source, int device,
                     const struct nccl_properties_v12 *properties, struct page_nic *nic)
{
    struct nccl_properties_v12 before;
    int port = 1;

    name_copy(nic->name, properties->name);
    while (device >= port && get(source, device - port, &before) &&
           strcmp(before.name, nic->name) == 0 && before.port != properties->port)
        port++;

    size_t length = strlen(nic->name);

    if (length > strlen(DIRECT_SUFFIX) &&
        strcmp(nic->name + length - strlen(DIRECT_SUFFIX), DIRECT_SUFFIX) == 0)
        length -= strlen(DIRECT_SUFFIX);
    nic->name[length] = '\0';
    if (port > 1)
        snprintf(nic->name + length, sizeof nic->name - length, ":%d", port);
}

/* Where the kernel knows no speed, NCCL says 10 Gbit/s. Pacing on a guess would do harm. */
static void describe_socket(struct page_nic *nic)
{
    const long mbps = strtol(sysfs_read("class/net/%s/speed", nic->name).text, NULL, 10);
    struct interfaces chosen;
    struct error ignored;

    nic->speed_bps = mbps > 0 ? (uint64_t)mbps * 1000000 : 0;
    if (!interfaces_find(&chosen, &ignored))
        return;
    for (const struct interface *each = chosen.items; each < chosen.items + chosen.count; each++) {
        if (strcmp(each->name, nic->name) == 0)
            nic->goodput_ppm = tcp_goodput_ppm(interface_mtu(each), each->address.any.sa_family);
    }
}

/* None for a fused device. */
static uint64_t add_port(const struct device_source *source, int device)
{
    struct nccl_properties_v12 properties;
    struct page_nic nic = {0};

    if (!get(source, device, &properties) || properties.fusion.count > 1)
        return 0;

    const char *last_slash = properties.pci_path ? strrchr(properties.pci_path, '/') : NULL;

    snprintf(nic.pci_address, sizeof nic.pci_address, "%s", last_slash ? last_slash + 1 : "");
    nic.speed_bps = properties.speed_mbps > 0 ? (uint64_t)properties.speed_mbps * 1000000 : 0;
    nic.goodput_ppm = source->goodput_ppm ? source->goodput_ppm(device) : 0;
    name_nic(source, device, &properties, &nic);

    const uint64_t known = nics_find(nic.name);

    if (!known && source->is_nccl_socket)
        describe_socket(&nic);
    return known ? known : nics_add(&nic);
}

uint64_t device_find_nics(const struct device_source *source, int device)
{
    struct nccl_properties_v12 properties;
    uint64_t nics = 0;
    int count = 0;

    if (source->devices(&count) != NCCL_SUCCESS || !get(source, device, &properties))
        return 0;
    for (int each = 0; each < count && each < PAGE_NICS; each++)
        add_port(source, each);
    if (properties.fusion.count <= 1)
        return add_port(source, device);
    for (int i = 0; i < properties.fusion.count && i < NCCL_FUSED_DEVICES_V12; i++)
        nics |= add_port(source, properties.fusion.devices[i]);
    return nics;
}
