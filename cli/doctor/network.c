/*
 * Which transport and NICs would carry a job's bytes. NCCL tries each entry of NCCL_NET_PLUGIN,
 * then its own IB and then its own Socket, and takes the first that starts and has the name in
 * NCCL_NET, if that is set.
 */
#include "cli/doctor/checkup.h"
#include "cli/doctor/net_probe.h"
#include "cli/doctor/rdma.h"
#include "cli/launch/variable.h"
#include "plugin/nccl/release.h"
#include "plugin/transport/host/interface.h"
#include "plugin/transport/host/sysfs.h"

#include <stdlib.h>
#include <string.h>

#define FIX_PLUGIN "correct TACTUS_TRANSPORT or NCCL_NET_PLUGIN, or repair the plugin"

/* Even an empty NCCL_NET is a name to NCCL, which no transport has. */
static bool is_wanted(const char *name)
{
    const char *wanted = getenv("NCCL_NET");

    return !wanted || strcasecmp(wanted, name) == 0;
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

static void warn_of_tcp(struct checkup *checkup, const struct rdma_ports *ports)
{
    static const struct {
        const char *cause;
        const char *remedy;
    } fates[PORT_FATES] = {
        [PORT_IS_DOWN] = {"no port is active", "check the cables and the subnet manager"},
        [PORT_IS_FOREIGN] = {"no net plugin was found for these NICs, which are neither InfiniBand "
                             "nor Ethernet",
                             "put their maker's plugin, such as aws-ofi-nccl for EFA, on the "
                             "library path"},
        [PORT_IS_DISABLED] = {"NCCL_IB_DISABLE is set", "unset it to use RDMA"},
        [PORT_IS_UNLISTED] = {"NCCL_IB_HCA admits none of these ports", "correct it, or unset it"},
        [PORT_LACKS_DEVICE_FILE] = {"the job cannot open these ports' files in /dev/infiniband",
                                    "pass them into the container, or correct their permissions"},
        [PORT_LACKS_LIBRARY] = {"libibverbs does not load", "install it where the job runs"},
        [PORT_IS_USABLE] = {"NCCL_NET asks for Socket", "unset it to use RDMA"},
    };

    /* Most hosts have spare ports, which are worth a word only where there is no other. */
    for (enum port_fate fate = ports->active.text[0] ? PORT_IS_DOWN + 1 : PORT_IS_DOWN;
         fate < PORT_FATES; fate++) {
        if (ports->by_fate[fate].text[0])
            checkup_warn(checkup, "transport", fates[fate].remedy,
                         "TCP on a host with RDMA, because %s: %s", fates[fate].cause,
                         ports->by_fate[fate].text);
    }
}

static void report_socket(struct checkup *checkup, const struct interfaces *interfaces)
{
    struct nic_text nics = {""};

    for (int i = 0; i < interfaces->count; i++) {
        const char *name = interfaces->items[i].name;

        nic_text_add(&nics, name, 0,
                     strtod(sysfs_read("class/net/%s/speed", name).text, NULL) * 1e6);
    }
    report_unwrapped(checkup, "NCCL's own Socket");
    checkup_ok(checkup, "NICs", "%s", nics.text);
}

static void check_built_in(struct checkup *checkup, const struct rdma_ports *ports)
{
    const struct nic_text *usable = &ports->by_fate[PORT_IS_USABLE];
    struct interfaces interfaces;
    struct error error;

    /* IB needs an interface too, over which it connects. */
    if (!interfaces_find(&interfaces, &error)) {
        checkup_fail(checkup, "NICs", "name one with NCCL_SOCKET_IFNAME", "%s", error.text);
    } else if (usable->text[0] && is_wanted("IB")) {
        report_unwrapped(checkup, "NCCL's own IB");
        checkup_ok(checkup, "NICs", "%s", usable->text);
    } else if (is_wanted("Socket")) {
        report_socket(checkup, &interfaces);
        warn_of_tcp(checkup, ports);
    } else {
        checkup_fail(checkup, "transport", "unset NCCL_NET, or mend the transport that it names",
                     "NCCL_NET=%s names no transport that can start here",
                     variable_get("NCCL_NET").text);
    }
}

/* Whether NCCL would take it. If not, says why, as a failure where only Tactus asked for it. */
static bool judge_probe(struct checkup *checkup, const struct net_probe *probe, const char *name,
                        bool is_sites_own)
{
    if (!is_wanted(probe->name) && (probe->has_started || (is_sites_own && probe->name[0]))) {
        checkup_warn(checkup, "transport", "unset NCCL_NET",
                     "NCCL_NET=%s makes NCCL pass over %s, whose name is %s",
                     variable_get("NCCL_NET").text, name, probe->name);
        return false;
    }
    if (!probe->has_started)
        checkup_add(checkup, is_sites_own ? SEVERITY_WARNING : SEVERITY_FAILURE, "transport",
                    FIX_PLUGIN, "%s does not start, so NCCL would pick another: %s", name,
                    probe->complaint.text);
    return probe->has_started;
}

static bool try_net_half(struct checkup *checkup, const struct rdma_ports *ports)
{
    const struct route *route = &checkup->route;
    const char *transport = route->vendor.path[0] ? route->vendor.path : route->name;
    const char *loss = launch_lost_by_wrapping(&route->vendor, &checkup->nccl);

    if (route->carrier == CARRIER_NCCL)
        return false;

    const struct net_probe probe = net_probe_run(checkup->plugin.path, transport);

    if (!judge_probe(checkup, &probe, route->name, route->vendor.path[0]))
        return false;
    checkup_ok(checkup, "transport", "%s (%s), %s", probe.name, transport,
               route->carrier == CARRIER_WRAPPED ? "wrapped" : "Tactus's own");
    checkup_ok(checkup, "NICs", "%s", probe.nics.text);
    if (loss)
        checkup_warn(checkup, "transport", "set TACTUS_TRANSPORT=nccl to leave it in place",
                     "with %s wrapped, %s", route->name, loss);
    if (route->carrier == CARRIER_OURS && strcmp(route->name, "tcp") == 0 && ports->active.text[0])
        checkup_warn(checkup, "transport", "unset TACTUS_TRANSPORT to keep RDMA",
                     "TACTUS_TRANSPORT=tcp leaves these unused: %s", ports->active.text);
    return true;
}

static bool open_entry(const struct checkup *checkup, const char *name, struct library *vendor,
                       struct error *error)
{
    if (!nccl_accepts_name(&checkup->nccl, name))
        return error_set(error, "this NCCL ignores a plugin that is named by its path");
    return probe_open_plugin(vendor, ROLE_NET, name, error) &&
           (nccl_chosen_version(&checkup->nccl, vendor, ROLE_NET) > 0 ||
            error_set(error, "it offers no net interface that this NCCL takes"));
}

static void report_left_in_place(struct checkup *checkup, const char *name, const char *why)
{
    char text[512];

    snprintf(text, sizeof text, "%.256s is left to NCCL, because %s", name, why);
    report_unwrapped(checkup, text);
}

/* A site's plugin that NCCL loads itself. NCCL looks for the usual one without being asked. */
static bool try_sites_plugin(struct checkup *checkup, const char *name, bool is_asked_for)
{
    const struct route *route = &checkup->route;
    const char *why = route->why_in_place ? route->why_in_place : "Tactus does not wrap it";
    struct net_probe probe = {0};
    struct library vendor;
    struct error error;

    if (strcasecmp(name, STATIC_PLUGIN_NAME) == 0) {
        report_left_in_place(checkup, name, "it is part of the job's program");
        return true;
    }
    if (!open_entry(checkup, name, &vendor, &error)) {
        if (is_asked_for)
            checkup_warn(checkup, "transport", "correct NCCL_NET_PLUGIN, or set it to none",
                         "NCCL passes over the net plugin \"%s\": %s", name, error.text);
        return false;
    }
    if (route->carrier == CARRIER_WRAPPED && strcmp(vendor.path, route->vendor.path) == 0)
        return false;
    /* One that is too old for us to start is taken to work. */
    if (launch_is_wrappable(&vendor, ROLE_NET)) {
        probe = net_probe_run(checkup->plugin.path, vendor.path);
        if (!judge_probe(checkup, &probe, name, true))
            return false;
    }
    report_left_in_place(checkup, name, why);
    if (probe.has_started)
        checkup_ok(checkup, "NICs", "%s", probe.nics.text);
    return true;
}

static bool try_plugins(struct checkup *checkup, const struct rdma_ports *ports)
{
    struct variable list = variable_get("NCCL_NET_PLUGIN");

    if (!list.is_set)
        return try_sites_plugin(checkup, probe_file(ROLE_NET, "").text, false);
    if (strcasecmp(list.text, "none") == 0)
        return false;
    for (char *name, *rest = list.text; (name = strsep(&rest, ","));) {
        if (*name && (launch_is_ours(name) ? try_net_half(checkup, ports)
                                           : try_sites_plugin(checkup, name, true)))
            return true;
    }
    return false;
}

void check_network(struct checkup *checkup)
{
    struct rdma_ports ports;

    rdma_ports_find(&ports, &checkup->nccl);
    if (!try_plugins(checkup, &ports))
        check_built_in(checkup, &ports);
}
