/* Whether NCCL would load the plugin, and through which versions of its interfaces. */
#include "cli/doctor/checkup.h"
#include "cli/launch/variable.h"

#include <stdlib.h>
#include <string.h>

#define USE_RUN "start the job with `tactus run`, which sets this right"

/* The first release that can load a plugin again after unloading it. */
#define RELOADING_RELEASE RELEASE(2, 30, 3)

static bool check_release(struct checkup *checkup)
{
    const struct nccl *nccl = &checkup->nccl;

    if (!nccl->library.path[0]) {
        checkup_fail(checkup, "NCCL",
                     "give the job's command after --, or its libnccl.so.2 with --nccl",
                     "none in LD_PRELOAD, the Python environment or the library path");
    } else if (!nccl_is_at_least(nccl, OLDEST_RELEASE)) {
        checkup_fail(checkup, "NCCL", "use 2.27 or later; `tactus run` leaves this job unchanged",
                     "%s is too old (%s, from %s)", nccl_release_text(nccl).text,
                     nccl->library.path, nccl->origin);
        return false;
    } else {
        checkup_ok(checkup, "NCCL", "%s (%s, from %s)", nccl_release_text(nccl).text,
                   nccl->library.path, nccl->origin);
    }
    return true;
}

/* The entry of NCCL_NET_PLUGIN that means our library. */
static struct variable our_net_entry(void)
{
    struct variable list = variable_get("NCCL_NET_PLUGIN");
    struct variable entry = {0};

    for (char *name, *rest = list.text; !entry.is_set && (name = strsep(&rest, ","));) {
        entry.is_set = launch_is_ours(name);
        if (entry.is_set)
            snprintf(entry.text, sizeof entry.text, "%s", name);
    }
    return entry;
}

static bool open_as_nccl_would(struct checkup *checkup, enum role role, const char *name)
{
    const char *variable = role == ROLE_NET ? "NCCL_NET_PLUGIN" : "NCCL_PROFILER_PLUGIN";
    struct error error;

    if (!nccl_accepts_name(&checkup->nccl, name))
        error_format(&error, "this NCCL ignores a plugin that is named by its path");
    else if (probe_open_plugin(&checkup->plugin, role, name, &error))
        return true;
    checkup_fail(checkup, "plugin", USE_RUN, "%s=%s: %s", variable, name, error.text);
    return false;
}

/* Without a profiler of its own choosing, a newer NCCL looks for one in the net plugin. */
static bool check_profiler_fallback(struct checkup *checkup, const struct variable *named)
{
    struct library other;
    struct error ignored;

    if (strcasecmp(named->text, "none") == 0)
        checkup_fail(checkup, "profiler", USE_RUN,
                     "NCCL_PROFILER_PLUGIN=none hides every collective from Tactus");
    else if (probe_open_plugin(&other, ROLE_PROFILER, named->text, &ignored))
        checkup_fail(
            checkup, "profiler",
            "start the job with `tactus run`, or move it to TACTUS_PROFILER: both then run",
            "%s displaces Tactus, since NCCL takes one profiler", other.path);
    else if (!nccl_is_at_least(&checkup->nccl, NET_PROFILER_RELEASE))
        checkup_fail(checkup, "profiler", "set NCCL_PROFILER_PLUGIN=" PLUGIN_FILE,
                     "NCCL 2.27 does not look for a profiler in the net plugin");
    else
        return true;
    return false;
}

/* Corrects the route that `tactus run` would take to the one that these variables lead to. */
static void check_route(struct checkup *checkup, bool is_net_named)
{
    struct route *route = &checkup->route;
    const struct variable list = variable_get("NCCL_NET_PLUGIN");
    const bool is_asked_for = strcmp(variable_get("TACTUS_TRANSPORT").text, route->name) == 0;

    if (route->why_in_place && launch_is_ours(list.text)) {
        checkup_fail(checkup, "transport", USE_RUN,
                     "%s is not wrapped safely, and NCCL_NET_PLUGIN hides it from NCCL: %s",
                     route->name, route->why_in_place);
        *route = (struct route){.carrier = CARRIER_NCCL};
    } else if (route->carrier != CARRIER_NCCL && is_asked_for && !is_net_named) {
        checkup_warn(checkup, "transport", USE_RUN,
                     "TACTUS_TRANSPORT=%s is ignored: NCCL_NET_PLUGIN does not name tactus",
                     route->name);
        *route = (struct route){.carrier = CARRIER_NCCL};
    } else if (route->carrier == CARRIER_WRAPPED && !is_asked_for && !launch_is_ours(list.text)) {
        route->carrier = CARRIER_NCCL;
        route->why_in_place = "the variables do not ask to wrap it";
    }
}

static void check_pinning(struct checkup *checkup)
{
    const bool is_pinned = strtol(variable_get("NCCL_NET_PLUGIN_REF_COUNT").text, NULL, 0) > 0;

    if (checkup->route.carrier != CARRIER_NCCL && !is_pinned &&
        nccl_is_at_least(&checkup->nccl, NET_PROFILER_RELEASE) &&
        !nccl_is_at_least(&checkup->nccl, RELOADING_RELEASE))
        checkup_warn(checkup, "plugin", "set NCCL_NET_PLUGIN_REF_COUNT=1",
                     "this NCCL forgets the plugin once the job has destroyed its communicators");
}

static bool check_as_it_stands(struct checkup *checkup, const struct variable *net,
                               const struct variable *profiler)
{
    const bool is_profiler_named = launch_is_ours(profiler->text);

    if ((net->is_set && !open_as_nccl_would(checkup, ROLE_NET, net->text)) ||
        (is_profiler_named && !open_as_nccl_would(checkup, ROLE_PROFILER, profiler->text)) ||
        (!is_profiler_named && !check_profiler_fallback(checkup, profiler)))
        return false;
    check_route(checkup, net->is_set);
    check_pinning(checkup);
    return true;
}

static bool set_up_as_run_would(struct checkup *checkup)
{
    char folder[PATH_MAX];
    char path[PATH_MAX + sizeof "/" PLUGIN_FILE];
    struct error error;

    if (launch_find_plugin(folder, &error)) {
        snprintf(path, sizeof path, "%s/" PLUGIN_FILE, folder);
        if (!launch_set_variables(&checkup->route, &checkup->nccl, folder)) {
            error_format(&error, "out of memory");
        } else if (probe_open(&checkup->plugin, path, &error)) {
            checkup_ok(checkup, "launch", "no variable names the plugin; assuming `tactus run`");
            return true;
        }
    }
    checkup_fail(checkup, "plugin", "install Tactus again", "%s", error.text);
    return false;
}

static void check_chained_profiler(struct checkup *checkup)
{
    const struct variable name = variable_get("TACTUS_PROFILER");
    struct library chained;
    struct error error;

    if (!name.text[0])
        return;
    if (probe_open_plugin(&chained, ROLE_PROFILER, name.text, &error))
        checkup_ok(checkup, "profiler", "%s runs behind Tactus", chained.path);
    else
        checkup_warn(checkup, "profiler", "put it on the library path, or give its whole path",
                     "the site's profiler does not load: %s", error.text);
}

bool check_loading(struct checkup *checkup)
{
    const struct variable net = our_net_entry();
    const struct variable profiler = variable_get("NCCL_PROFILER_PLUGIN");
    const bool is_named = net.is_set || launch_is_ours(profiler.text);

    if (!check_release(checkup))
        return false;
    launch_choose_route(&checkup->route, &checkup->nccl);
    if (!(is_named ? check_as_it_stands(checkup, &net, &profiler) : set_up_as_run_would(checkup)))
        return false;

    const int net_version = nccl_chosen_version(&checkup->nccl, &checkup->plugin, ROLE_NET);

    checkup->profiler_version =
        nccl_chosen_version(&checkup->nccl, &checkup->plugin, ROLE_PROFILER);
    if (net_version == 0 || checkup->profiler_version == 0) {
        checkup_fail(checkup, "plugin", "install Tactus again",
                     "%s offers no interface that this NCCL takes", checkup->plugin.path);
        return false;
    }
    if (checkup->route.carrier == CARRIER_NCCL) {
        checkup_ok(checkup, "plugin", "profiler v%d, and no net interface (%s)",
                   checkup->profiler_version, checkup->plugin.path);
    } else {
        checkup->net_version = net_version;
        checkup_ok(checkup, "plugin", "net v%d and profiler v%d (%s)", net_version,
                   checkup->profiler_version, checkup->plugin.path);
    }
    check_chained_profiler(checkup);
    return true;
}
