#include "cli/doctor/rdma.h"

#include "plugin/nccl/settings.h"
#include "plugin/transport/host/selector.h"
#include "plugin/transport/host/sysfs.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first that takes an empty port in NCCL_IB_HCA, as in "mlx5_0::1", for any port. */
#define EMPTY_PORT_RELEASE RELEASE(2, 30, 7)

/* sysfs shows it as "4: ACTIVE". NCCL does not take "5: ACTIVE_DEFER". */
#define ACTIVE_STATE 4

/* NCCL reads the number that the value starts with: "1 # off" is 1, and "true" is 0. */
static bool is_disabled(void)
{
    const char *text = setting_text("NCCL_IB_DISABLE");

    return text && strtoll(text, NULL, 0) != 0;
}

/* A container sees all of the host's cards in sysfs, but has device files only for its own. */
static bool lacks_device_file(const char *device)
{
    const struct sysfs_text verbs = sysfs_resolve("class/infiniband_verbs");
    char pattern[sizeof verbs.text + sizeof "/uverbs*"];
    char path[PATH_MAX] = "";
    glob_t found;

    snprintf(pattern, sizeof pattern, "%s/uverbs*", verbs.text);
    if (!verbs.text[0] || glob(pattern, 0, NULL, &found) != 0)
        return false;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = basename(found.gl_pathv[i]);

        if (strcmp(sysfs_read("class/infiniband_verbs/%s/ibdev", name).text, device) == 0)
            snprintf(path, sizeof path, "/dev/infiniband/%s", name);
    }
    globfree(&found);
    return path[0] && access(path, R_OK | W_OK) != 0;
}

static enum port_fate fate_of(const char *device, int port, const struct nccl *nccl)
{
    const struct sysfs_text state = sysfs_read("class/infiniband/%s/ports/%d/state", device, port);
    const struct sysfs_text layer =
        sysfs_read("class/infiniband/%s/ports/%d/link_layer", device, port);
    const char *list = setting_text("NCCL_IB_HCA");

    if (strtol(state.text, NULL, 10) != ACTIVE_STATE)
        return PORT_IS_DOWN;
    if (layer.text[0] && strcmp(layer.text, "InfiniBand") != 0 &&
        strcmp(layer.text, "Ethernet") != 0)
        return PORT_IS_FOREIGN;
    if (is_disabled())
        return PORT_IS_DISABLED;
    if (!selector_admits_as(list, device, port,
                            nccl_is_at_least(nccl, EMPTY_PORT_RELEASE) ? SELECTOR_ANY_PORT : 0))
        return PORT_IS_UNLISTED;
    return lacks_device_file(device) ? PORT_LACKS_DEVICE_FILE : PORT_IS_USABLE;
}

static bool has_verbs_library(void)
{
    struct library library;
    struct error ignored;

    return probe_open(&library, "libibverbs.so.1", &ignored) ||
           probe_open(&library, "libibverbs.so", &ignored);
}

void rdma_ports_find(struct rdma_ports *ports, const struct nccl *nccl)
{
    const struct sysfs_text devices = sysfs_resolve("class/infiniband");
    char pattern[sizeof devices.text + sizeof "/*/ports/*"];
    glob_t found;

    *ports = (struct rdma_ports){0};
    snprintf(pattern, sizeof pattern, "%s/*/ports/*", devices.text);
    if (!devices.text[0] || glob(pattern, 0, NULL, &found) != 0)
        return;

    const bool has_library = has_verbs_library();

    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i] + strlen(devices.text) + 1;
        const double rate_bps =
            strtod(sysfs_read("class/infiniband/%s/rate", path).text, NULL) * 1e9;
        const int port = (int)strtol(basename(path), NULL, 10);
        const char *device = strsep(&path, "/");
        enum port_fate fate = fate_of(device, port, nccl);

        if (fate == PORT_IS_USABLE && !has_library)
            fate = PORT_LACKS_LIBRARY;
        /* A port that is down shows a speed that it has not negotiated. */
        nic_text_add(&ports->by_fate[fate], device, port, fate == PORT_IS_DOWN ? 0 : rate_bps);
        if (fate != PORT_IS_DOWN)
            nic_text_add(&ports->active, device, port, rate_bps);
    }
    globfree(&found);
}
