/*
 * Which transport and NICs would carry a job's bytes. NCCL tries each entry of NCCL_NET_PLUGIN,
 * then its own IB and then its own Socket, and takes the first that starts and has the name in
 * NCCL_NET, if that is set.
 */
#include "common/nic/nic.h"
#include "plugin/doctor/doctor.h"
#include "plugin/doctor/net_probe.h"
#include "plugin/doctor/rdma.h"
#include "plugin/nccl/release.h"
#include "plugin/nccl/variable.h"
#include "plugin/transport/host/interface.h"

#include <stdlib.h>
#include <string.h>

#define FIX_PLUGIN "correct TACTUS_TRANSPORT or NCCL_NET_PLUGIN, or repair the plugin"

/* Even an empty NCCL_NET is a name to NCCL, which no transport has. */
static bool is_wanted(const char *name)
{
    const char *wanted = getenv("NCCL_NET");

    return !wanted || strcasecmp(wanted, name) == 0;
}

static void report_unwrapped(struct doctor *doctor, const char *transport)
{
    const int release = doctor->nccl.library.release;

    if (release < NCCL_FIRST_UNKNOWN_RELEASE)
        doctor_ok(doctor, "transport", "%s", transport);
    else
        doctor_fail(doctor, "transport", "upgrade Tactus, or set TACTUS_TRANSPORT to verbs or tcp",
                    "%s, whose sends are counted but not paced: NCCL %s is newer than this Tactus",
                    transport, nccl_release_text(&doctor->nccl).text);
}

static void warn_of_tcp(struct doctor *doctor, const struct rdma_ports *ports)
{
    static const struct {
        const char *cause;
        const char *remedy;
    } statuses[PORT_STATUSES] = {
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

    /* Most hosts have spare ports, which are mentioned only where there is no other. */
    for (enum port_status status = ports->active.text[0] ? PORT_IS_DOWN + 1 : PORT_IS_DOWN;
         status < PORT_STATUSES; status++) {
        if (ports->by_status[status].text[0])
            doctor_warn(doctor, "transport", statuses[status].remedy,
                        "TCP on a host with RDMA, because %s: %s", statuses[status].cause,
                        ports->by_status[status].text);
    }
}

static void report_socket(struct doctor *doctor, const struct interfaces *interfaces)
{
    struct nic_text nics = {""};

    for (int i = 0; i < interfaces->count; i++) {
        const struct nic nic = nic_make(interfaces->items[i].name, 0);

        nic_text_add(&nics, nic.device, 0, nic_speed_bps(&nic, sysfs_root()));
    }
    report_unwrapped(doctor, "NCCL's own Socket");
    doctor_ok(doctor, "NICs", "%s", nics.text);
}

static void check_built_in(struct doctor *doctor, const struct rdma_ports *ports)
{
    const struct nic_text *usable = &ports->by_status[PORT_IS_USABLE];
    struct interfaces interfaces;
    struct error error;

    /* IB needs an interface too, over which it connects. */
    if (!interfaces_find(&interfaces, &error)) {
        doctor_fail(doctor, "NICs", "name one with NCCL_SOCKET_IFNAME", "%s", error.text);
    } else if (usable->text[0] && is_wanted("IB")) {
        doctor->uses_nccl_ib = true;
        report_unwrapped(doctor, "NCCL's own IB");
        doctor_ok(doctor, "NICs", "%s", usable->text);
    } else if (is_wanted("Socket")) {
        report_socket(doctor, &interfaces);
        warn_of_tcp(doctor, ports);
    } else {
        doctor_fail(doctor, "transport", "unset NCCL_NET, or repair the transport that it names",
                    "NCCL_NET=%s names no transport that can start here",
                    variable_get("NCCL_NET").text);
    }
}

/* Whether NCCL would take it. If not, says why, as a failure where only Tactus asked for it. */
static bool judge_probe(struct doctor *doctor, const struct net_probe *probe, const char *name,
                        bool is_sites_own)
{
    if (!is_wanted(probe->name) && (probe->has_started || (is_sites_own && probe->name[0]))) {
        doctor_warn(doctor, "transport", "unset NCCL_NET",
                    "NCCL_NET=%s makes NCCL pass over %s, whose name is %s",
                    variable_get("NCCL_NET").text, name, probe->name);
        return false;
    }
    if (!probe->has_started)
        doctor_add(doctor, is_sites_own ? SEVERITY_WARNING : SEVERITY_FAILURE, "transport",
                   FIX_PLUGIN, "%s does not start, so NCCL would pick another: %s", name,
                   probe->failure.text);
    return probe->has_started;
}

static bool try_net_half(struct doctor *doctor, const struct rdma_ports *ports)
{
    const struct transport_plan *plan = &doctor->plan;
    const char *transport = plan->vendor.path[0] ? plan->vendor.path : plan->name;
    const char *loss = launch_lost_by_wrapping(&plan->vendor, &doctor->nccl);

    if (plan->owner == OWNER_NCCL)
        return false;

    const struct net_probe probe = net_probe_run(doctor->plugin.path, transport);

    if (!judge_probe(doctor, &probe, plan->name, plan->vendor.path[0]))
        return false;
    doctor_ok(doctor, "transport", "%s (%s), %s", probe.name, transport,
              plan->owner == OWNER_WRAPPED ? "wrapped" : "Tactus's own");
    doctor_ok(doctor, "NICs", "%s", probe.nics.text);
    doctor->uses_our_transport = plan->owner == OWNER_OURS;
    if (loss)
        doctor_warn(doctor, "transport", "set TACTUS_TRANSPORT=nccl to leave it in place",
                    "with %s wrapped, %s", plan->name, loss);
    if (plan->owner == OWNER_OURS && strcmp(plan->name, "tcp") == 0 && ports->active.text[0])
        doctor_warn(doctor, "transport", "unset TACTUS_TRANSPORT to keep RDMA",
                    "TACTUS_TRANSPORT=tcp leaves these unused: %s", ports->active.text);
    return true;
}

static bool open_entry(const struct doctor *doctor, const char *name, struct library *vendor,
                       struct error *error)
{
    if (!nccl_accepts_name(&doctor->nccl, name))
        return error_set(error, "this NCCL ignores a plugin that is named by its path");
    return probe_open_plugin(vendor, ROLE_NET, name, error) &&
           (nccl_chosen_version(&doctor->nccl, vendor, ROLE_NET) > 0 ||
            error_set(error, "it offers no net interface that this NCCL takes"));
}

static void report_left_in_place(struct doctor *doctor, const char *name, const char *why)
{
    report_unwrapped(doctor, text_format("%.256s is left to NCCL, because %s", name, why).text);
}

/* A site's plugin that NCCL loads itself. NCCL looks for the usual one without being asked. */
static bool try_sites_plugin(struct doctor *doctor, const char *name, bool is_asked_for)
{
    const struct transport_plan *plan = &doctor->plan;
    const char *why = plan->why_in_place ? plan->why_in_place : "Tactus does not wrap it";
    struct net_probe probe = {0};
    struct library vendor;
    struct error error;

    if (strcasecmp(name, STATIC_PLUGIN_NAME) == 0) {
        report_left_in_place(doctor, name, "it is part of the job's program");
        return true;
    }
    if (!open_entry(doctor, name, &vendor, &error)) {
        if (is_asked_for)
            doctor_warn(doctor, "transport", "correct NCCL_NET_PLUGIN, or set it to none",
                        "NCCL passes over the net plugin \"%s\": %s", name, error.text);
        return false;
    }
    if (plan->owner == OWNER_WRAPPED && strcmp(vendor.path, plan->vendor.path) == 0)
        return false;
    /* One that is too old for us to start is taken to work. */
    if (launch_is_wrappable(&vendor, ROLE_NET)) {
        probe = net_probe_run(doctor->plugin.path, vendor.path);
        if (!judge_probe(doctor, &probe, name, true))
            return false;
    }
    report_left_in_place(doctor, name, why);
    if (probe.has_started)
        doctor_ok(doctor, "NICs", "%s", probe.nics.text);
    return true;
}

static bool try_plugins(struct doctor *doctor, const struct rdma_ports *ports)
{
    struct variable list = variable_get("NCCL_NET_PLUGIN");

    if (!list.is_set)
        return try_sites_plugin(doctor, probe_file(ROLE_NET, "").text, false);
    if (strcasecmp(list.text, "none") == 0)
        return false;
    for (char *name, *rest = list.text; (name = strsep(&rest, ","));) {
        if (*name && (launch_is_ours(name) ? try_net_half(doctor, ports)
                                           : try_sites_plugin(doctor, name, true)))
            return true;
    }
    return false;
}

void doctor_check_network(struct doctor *doctor)
{
    struct rdma_ports ports;

    rdma_ports_find(&ports, &doctor->nccl);
    if (!try_plugins(doctor, &ports))
        check_built_in(doctor, &ports);
}
