#include "plugin/shim/device.h"

#include "common/base/array.h"
#include "common/nic/nic.h"
#include "plugin/nccl/properties.h"
#include "plugin/observer/nics.h"
#include "plugin/transport/tcp/device.h"

#include <stdio.h>
#include <string.h>

/* NCCL lists a port a second time under this suffix where it has a direct path to the GPU. */
#define DIRECT_SUFFIX "_dma"

static bool get(const struct device_source *source, int device,
                struct nccl_properties_v12 *properties)
{
    *properties = properties_unknown();
    return source->get_properties(device, properties) == NCCL_SUCCESS && properties->name;
}

/* NCCL adds the PCI function to a port's number, so that counts only where a device has several. */
static void add_port_number(const struct nccl_properties_v12 *properties, struct page_nic *nic)
{
    const size_t length = strlen(nic->name);

    if (properties->port > 1 &&
        *sysfs_resolve(sysfs_root(), "class/infiniband/%s/ports/2", nic->name).text)
        snprintf(nic->name + length, sizeof nic->name - length, ":%d", properties->port);
}

/*
 * NCCL rounds off the address that it gives, so we look for ourselves. A virtual function sends on
 * the cable of its physical one.
 */
static void find_pci_address(const char *device, struct page_nic *nic)
{
    static const char *const classes[] = {"infiniband", "net"};
    struct sysfs_text path = {""};

    for (size_t i = 0; i < 2 * COUNT_OF(classes) && !*path.text; i++)
        path = sysfs_resolve(sysfs_root(), "class/%s/%s/device%s", classes[i / 2], device,
                             i % 2 ? "" : "/physfn");
    if (*path.text)
        snprintf(nic->pci_address, sizeof nic->pci_address, "%.15s", strrchr(path.text, '/') + 1);
}

/* Where the kernel knows no speed, NCCL says 10 Gbit/s. Pacing on a guess would do harm. */
static void describe_socket(struct page_nic *nic)
{
    const struct nic interface = nic_make(nic->name, 0);
    struct interfaces chosen;
    struct error ignored;

    nic->speed_bps = (uint64_t)nic_speed_bps(&interface, sysfs_root());
    if (!interfaces_find(&chosen, &ignored))
        return;
    for (const struct interface *each = chosen.items; each < chosen.items + chosen.count; each++) {
        if (strcmp(each->name, nic->name) == 0)
            nic->goodput_ppm = tcp_goodput_ppm(interface_mtu(each), each->address.any.sa_family);
    }
}

/* The device's name in sysfs. */
static void find_device_name(const struct nccl_properties_v12 *properties, char name[NAME_BYTES])
{
    name_copy(name, properties->name);

    char *suffix = strrchr(name, '_');

    if (suffix && strcmp(suffix, DIRECT_SUFFIX) == 0)
        *suffix = '\0';
}

/* None for a fused device. Sets `*is_new` if it was not in the page. */
static uint64_t add_port(const struct device_source *source, int device, bool *is_new)
{
    struct nccl_properties_v12 properties;
    struct page_nic nic = {0};
    char name[NAME_BYTES];

    if (!get(source, device, &properties) || properties.fusion.count > 1)
        return 0;
    find_device_name(&properties, name);
    name_copy(nic.name, name);
    add_port_number(&properties, &nic);
    if (nics_find(nic.name))
        return nics_find(nic.name);
    find_pci_address(name, &nic);
    nic.speed_bps = properties.speed_mbps > 0 ? (uint64_t)properties.speed_mbps * 1000000 : 0;
    nic.goodput_ppm = source->goodput_ppm ? source->goodput_ppm(device) : 0;
    if (source->is_nccl_socket)
        describe_socket(&nic);
    *is_new = true;
    return nics_add(&nic);
}

uint64_t device_find_nics(const struct device_source *source, int device)
{
    struct nccl_properties_v12 properties;
    bool is_new = false;
    uint64_t nics = add_port(source, device, &is_new);
    int count = 0;

    if (!nics && get(source, device, &properties)) {
        for (int i = 0; i < properties.fusion.count && i < NCCL_FUSED_DEVICES_V12; i++)
            nics |= add_port(source, properties.fusion.devices[i], &is_new);
    }
    if (is_new && source->devices(&count) == NCCL_SUCCESS) {
        for (int other = 0; other < count && other < PAGE_NICS; other++)
            add_port(source, other, &is_new);
    }
    return nics;
}
