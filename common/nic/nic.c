#include "common/nic/nic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct nic nic_make(const char *device, uint8_t port)
{
    struct nic nic = {.port = port};

    snprintf(nic.device, sizeof nic.device, "%s", device);
    return nic;
}

struct nic_name nic_name(const struct nic *nic)
{
    struct nic_name name;

    if (nic->port > 0)
        snprintf(name.text, sizeof name.text, "%s:%u", nic->device, nic->port);
    else
        snprintf(name.text, sizeof name.text, "%s", nic->device);
    return name;
}

struct sysfs_text nic_folder(const struct nic *nic)
{
    struct sysfs_text folder;

    if (nic->port > 0)
        snprintf(folder.text, sizeof folder.text, "class/infiniband/%s/ports/%u", nic->device,
                 nic->port);
    else
        snprintf(folder.text, sizeof folder.text, "class/net/%s", nic->device);
    return folder;
}

struct sysfs_text nic_attribute(const struct nic *nic, const char *root, const char *file)
{
    return sysfs_read(root, "%s/%s", nic_folder(nic).text, file);
}

const char *nic_speed_file(const struct nic *nic)
{
    return nic->port > 0 ? "rate" : "speed";
}

/* A port's file reads "100 Gb/sec (4X EDR)". An interface's has megabits, or -1. */
double nic_parse_speed_bps(const struct nic *nic, const char *line)
{
    const double bps = strtod(line, NULL) * (nic->port > 0 ? 1e9 : 1e6);

    return bps > 0 && bps < (double)INT64_MAX ? bps : 0;
}

double nic_speed_bps(const struct nic *nic, const char *root)
{
    return nic_parse_speed_bps(nic, nic_attribute(nic, root, nic_speed_file(nic)).text);
}

struct sysfs_text nic_pci_path(const struct nic *nic, const char *root)
{
    return sysfs_resolve(root, "class/%s/%s/device", nic->port > 0 ? "infiniband" : "net",
                         nic->device);
}

struct nic_name nic_pci_address(const struct nic *nic, const char *root)
{
    struct nic_name address;

    snprintf(address.text, sizeof address.text, "%.15s", basename(nic_pci_path(nic, root).text));
    return address;
}

struct nic_name nic_interface(const struct nic *nic, const char *root)
{
    struct nic_name name;

    if (nic->port == 0)
        return nic_name(nic);
    snprintf(name.text, sizeof name.text, "%.*s", NIC_DEVICE_BYTES - 1,
             nic_attribute(nic, root, "gid_attrs/ndevs/0").text);
    return name;
}

void nic_visit_all(const char *root, bool is_rdma,
                   void (*visit)(const struct nic *nic, void *context), void *context)
{
    glob_t found = sysfs_glob(root, is_rdma ? "class/infiniband/*/ports/*" : "class/net/*");

    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        const unsigned long port = is_rdma ? strtoul(basename(path), NULL, 10) : 0;

        /* Cuts off "/ports/N", so that the device's name comes last. */
        if (is_rdma)
            *(basename(path) - strlen("/ports/")) = '\0';
        if (strlen(basename(path)) >= NIC_DEVICE_BYTES ||
            (is_rdma && (port == 0 || port > UINT8_MAX)))
            continue;

        const struct nic nic = nic_make(basename(path), (uint8_t)port);

        visit(&nic, context);
    }
    globfree(&found);
}
