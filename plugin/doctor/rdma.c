#include "plugin/doctor/rdma.h"

#include "common/nic/nic.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/host/selector.h"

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
    glob_t found = sysfs_glob(sysfs_root(), "class/infiniband_verbs/uverbs*");
    char path[PATH_MAX] = "";

    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (strcmp(sysfs_read(found.gl_pathv[i], "ibdev").text, device) == 0)
            snprintf(path, sizeof path, "/dev/infiniband/%s", basename(found.gl_pathv[i]));
    }
    globfree(&found);
    return path[0] && access(path, R_OK | W_OK) != 0;
}

static enum port_status status_of(const struct nic *nic, const struct nccl *nccl)
{
    const struct sysfs_text state = nic_attribute(nic, sysfs_root(), "state");
    const struct sysfs_text layer = nic_attribute(nic, sysfs_root(), "link_layer");
    const char *list = setting_text("NCCL_IB_HCA");

    if (strtol(state.text, NULL, 10) != ACTIVE_STATE)
        return PORT_IS_DOWN;
    if (layer.text[0] && strcmp(layer.text, "InfiniBand") != 0 &&
        strcmp(layer.text, "Ethernet") != 0)
        return PORT_IS_FOREIGN;
    if (is_disabled())
        return PORT_IS_DISABLED;
    if (!selector_admits_as(list, nic->device, nic->port,
                            nccl_is_at_least(nccl, EMPTY_PORT_RELEASE) ? SELECTOR_ANY_PORT : 0))
        return PORT_IS_UNLISTED;
    return lacks_device_file(nic->device) ? PORT_LACKS_DEVICE_FILE : PORT_IS_USABLE;
}

/* These are the names that NCCL tries. */
static bool has_verbs_library(void)
{
    struct library library;
    struct error ignored;

    return probe_open(&library, "libibverbs.so.1", &ignored) ||
           probe_open(&library, "libibverbs.so", &ignored);
}

struct survey {
    struct rdma_ports *ports;
    const struct nccl *nccl;
    bool has_library;
};

static void add_port(const struct nic *nic, void *context)
{
    const struct survey *survey = context;
    struct rdma_ports *ports = survey->ports;
    enum port_status status = status_of(nic, survey->nccl);
    /* A port that is down shows a speed that it has not negotiated. */
    const double speed_bps = status == PORT_IS_DOWN ? 0 : nic_speed_bps(nic, sysfs_root());

    if (status == PORT_IS_USABLE && !survey->has_library)
        status = PORT_LACKS_LIBRARY;
    nic_text_add(&ports->by_status[status], nic->device, nic->port, speed_bps);
    if (status != PORT_IS_DOWN)
        nic_text_add(&ports->active, nic->device, nic->port, speed_bps);
}

void rdma_ports_find(struct rdma_ports *ports, const struct nccl *nccl)
{
    *ports = (struct rdma_ports){0};
    nic_visit_all(sysfs_root(), true, add_port, &(struct survey){ports, nccl, has_verbs_library()});
}
