/* Which transport and NICs would carry a job's bytes. */
#include "cli/checkup/checkup.h"
#include "cli/launch/child.h"
#include "common/base/name.h"
#include "common/base/units.h"
#include "plugin/nccl/net.h"
#include "plugin/nccl/release.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/selector.h"
#include "plugin/transport/host/sysfs.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct nics {
    char text[768];
};

/* What the plugin's net half says when it is really started. */
struct trial {
    const char *plugin_path;
    bool has_started;
    char name[NAME_BYTES];
    struct nics nics;
    struct error complaint;
};

/* NCCL's logger takes no argument of ours. Set only in the child. */
static struct trial *running_trial;

static void add_nic(struct nics *nics, const char *name, int port, double rate_bps)
{
    FILE *stream = fmemopen(nics->text, sizeof nics->text - 1, "a");

    if (!stream)
        return;
    fprintf(stream, "%s%s", nics->text[0] ? ", " : "", name);
    if (port > 0)
        fprintf(stream, ":%d", port);
    if (rate_bps > 0)
        fprintf(stream, " (%s)", units_rate(rate_bps).text);
    fclose(stream);
}

__attribute__((format(printf, 5, 6))) static void keep_warning(int level, unsigned long subsystems,
                                                               const char *file, int line,
                                                               const char *format, ...)
{
    va_list arguments;

    (void)subsystems, (void)file, (void)line;
    if (level != NCCL_LOG_WARN || running_trial->complaint.text[0])
        return;
    va_start(arguments, format);
    vsnprintf(running_trial->complaint.text, sizeof running_trial->complaint.text, format,
              arguments);
    va_end(arguments);
}

static void start_net_half(void *state)
{
    struct trial *trial = state;
    struct nccl_net_config config = {NCCL_UNSET};
    void *context = NULL;
    int count = 0;

    /* A trial must not show up as a job. */
    unsetenv("TACTUS_SCHEDULER");
    setenv("TACTUS_AGENT", "/dev/null", 1);
    running_trial = trial;

    void *library = dlopen(trial->plugin_path, RTLD_NOW | RTLD_LOCAL);
    const struct nccl_net_v11 *net = library ? dlsym(library, "ncclNetPlugin_v11") : NULL;

    if (!net)
        return;
    /* NCCL compares the name before it calls `init`. */
    name_copy(trial->name, net->name);
    if (net->init(&context, 0, &config, keep_warning, NULL) != NCCL_SUCCESS ||
        net->devices(&count) != NCCL_SUCCESS)
        return;
    for (int device = 0; device < count; device++) {
        struct nccl_properties_v11 properties = {0};

        if (net->get_properties(device, &properties) == NCCL_SUCCESS && properties.name)
            add_nic(&trial->nics, properties.name, properties.port, properties.speed_mbps * 1e6);
    }
    trial->has_started = count > 0;
}

/* The active ports that NCCL_IB_HCA admits. */
static struct nics rdma_ports(void)
{
    const struct sysfs_text devices = sysfs_resolve("class/infiniband");
    char pattern[sizeof devices.text + sizeof "/*/ports/*"];
    struct nics nics = {""};
    glob_t ports;

    snprintf(pattern, sizeof pattern, "%s/*/ports/*", devices.text);
    if (!devices.text[0] || setting_number("NCCL_IB_DISABLE", 0) || glob(pattern, 0, NULL, &ports))
        return nics;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        char *path = ports.gl_pathv[i] + strlen(devices.text) + 1;
        const struct sysfs_text state = sysfs_read("class/infiniband/%s/state", path);
        const struct sysfs_text rate_gbps = sysfs_read("class/infiniband/%s/rate", path);
        const int port = (int)strtol(basename(path), NULL, 10);
        const char *device = strsep(&path, "/");

        if (strstr(state.text, "ACTIVE") &&
            selector_admits(setting_text("NCCL_IB_HCA"), device, port))
            add_nic(&nics, device, port, strtod(rate_gbps.text, NULL) * 1e9);
    }
    globfree(&ports);
    return nics;
}

static void report_unwrapped(struct checkup *checkup, const char *transport)
{
    const int release = checkup->nccl.library.release;

    if (release < NCCL_FIRST_UNKNOWN_RELEASE)
        checkup_ok(checkup, "transport", "%s", transport);
    else
        checkup_fail(checkup, "transport",
                     "upgrade Tactus, or set TACTUS_TRANSPORT to verbs or tcp",
                     "%s, whose sends are counted but not paced: NCCL %s is newer than this Tactus",
                     transport, nccl_release_text(&checkup->nccl).text);
}

static void check_built_in(struct checkup *checkup)
{
    const char *wanted = setting_text("NCCL_NET");
    struct nics nics = rdma_ports();
    struct interfaces interfaces;
    struct error error;

    if (nics.text[0] && (!wanted || strcasecmp(wanted, "IB") == 0)) {
        report_unwrapped(checkup, "NCCL's own IB");
        checkup_ok(checkup, "NICs", "%s", nics.text);
    } else if (wanted && strcasecmp(wanted, "Socket") != 0) {
        checkup_fail(checkup, "transport", "unset NCCL_NET, or mend the transport that it names",
                     "NCCL_NET=%s names no transport that can start here", wanted);
    } else if (!interfaces_find(&interfaces, &error)) {
        checkup_fail(checkup, "NICs", "name one with NCCL_SOCKET_IFNAME", "%s", error.text);
    } else {
        nics = (struct nics){""};
        for (int i = 0; i < interfaces.count; i++) {
            const char *name = interfaces.items[i].name;

            add_nic(&nics, name, 0,
                    strtod(sysfs_read("class/net/%s/speed", name).text, NULL) * 1e6);
        }
        report_unwrapped(checkup, "NCCL's own Socket");
        checkup_ok(checkup, "NICs", "%s", nics.text);
    }
}

static void check_cost_of_route(struct checkup *checkup)
{
    const struct route *route = &checkup->route;
    const char *loss = launch_lost_by_wrapping(&route->vendor, &checkup->nccl);

    if (loss)
        checkup_warn(checkup, "transport", "set TACTUS_TRANSPORT=nccl to leave it in place",
                     "with %s wrapped, %s", route->name, loss);
    if (strcmp(route->name, "tcp") == 0 && rdma_ports().text[0])
        checkup_warn(checkup, "transport", "unset TACTUS_TRANSPORT to keep RDMA",
                     "TACTUS_TRANSPORT=tcp leaves these unused: %s", rdma_ports().text);
}

static void check_net_half(struct checkup *checkup)
{
    const struct route *route = &checkup->route;
    const char *wanted = setting_text("NCCL_NET");
    struct trial trial = {.plugin_path = checkup->plugin.path};

    if (!child_call(start_net_half, &trial, sizeof trial, &trial.complaint) || !trial.has_started) {
        checkup_fail(checkup, "transport",
                     "mend it, or correct TACTUS_TRANSPORT or NCCL_NET_PLUGIN",
                     "%s does not start, so NCCL would pick another: %s", route->name,
                     trial.complaint.text[0] ? trial.complaint.text : "it finds no device");
    } else if (wanted && strcasecmp(wanted, trial.name) != 0) {
        checkup_warn(checkup, "transport", "unset NCCL_NET",
                     "NCCL_NET=%s makes NCCL pass over %s, whose name is %s", wanted, route->name,
                     trial.name);
        check_built_in(checkup);
    } else {
        checkup_ok(checkup, "transport", "%s (%s), %s", trial.name,
                   route->vendor.path[0] ? route->vendor.path : route->name,
                   route->carrier == CARRIER_WRAPPED ? "wrapped" : "Tactus's own");
        checkup_ok(checkup, "NICs", "%s", trial.nics.text);
        check_cost_of_route(checkup);
    }
}

void check_network(struct checkup *checkup)
{
    const struct route *route = &checkup->route;

    if (route->carrier != CARRIER_NCCL)
        check_net_half(checkup);
    else if (route->why_in_place)
        checkup_ok(checkup, "transport", "%s is left to NCCL, because %s", route->name,
                   route->why_in_place);
    else
        check_built_in(checkup);
}
