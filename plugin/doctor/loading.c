/* Whether NCCL would load the plugin, and through which versions of its interfaces. */
#include "plugin/doctor/doctor.h"
#include "plugin/nccl/variable.h"

#include <stdlib.h>
#include <string.h>

#define USE_RUN "start the job with `tactus run`, which sets this right"

/* The first release that can load a plugin again after unloading it. */
#define RELOADING_RELEASE RELEASE(2, 30, 3)

static bool check_release(struct doctor *doctor)
{
    const struct nccl *nccl = &doctor->nccl;

    if (!nccl->library.path[0]) {
        doctor_fail(doctor, "NCCL",
                    "give the job's command after --, or its libnccl.so.2 with --nccl",
                    "none in LD_PRELOAD, the Python environment or the library path");
    } else if (!nccl_is_at_least(nccl, OLDEST_RELEASE)) {
        doctor_fail(doctor, "NCCL", "use 2.27 or later; `tactus run` leaves this job unchanged",
                    "%s is too old (%s, from %s)", nccl_release_text(nccl).text, nccl->library.path,
                    nccl->origin);
        return false;
    } else {
        doctor_ok(doctor, "NCCL", "%s (%s, from %s)", nccl_release_text(nccl).text,
                  nccl->library.path, nccl->origin);
    }
    return true;
}

/* A preloaded copy is in this process too, and would stand in for the one that we want to probe. */
static bool check_preloading(struct doctor *doctor)
{
    if (!launch_is_preloaded())
        return true;
    doctor_fail(
        doctor, "plugin", "take it out of LD_PRELOAD, and start the job with `tactus run`",
        "LD_PRELOAD does not load the plugin into NCCL, and can hide the site's net plugin");
    return false;
}

/* The entry of NCCL_NET_PLUGIN that means our library, or "". */
static struct text our_net_entry(void)
{
    struct variable list = variable_get("NCCL_NET_PLUGIN");

    for (char *name, *rest = list.text; (name = strsep(&rest, ","));) {
        if (launch_is_ours(name))
            return text_format("%s", name);
    }
    return (struct text){""};
}

static bool open_as_nccl_would(struct doctor *doctor, enum role role, const char *name)
{
    const char *variable = role == ROLE_NET ? "NCCL_NET_PLUGIN" : "NCCL_PROFILER_PLUGIN";
    struct error error;

    if (!nccl_accepts_name(&doctor->nccl, name))
        error_format(&error, "this NCCL ignores a plugin that is named by its path");
    else if (probe_open_plugin(&doctor->plugin, role, name, &error))
        return true;
    doctor_fail(doctor, "plugin", USE_RUN, "%s=%s: %s", variable, name, error.text);
    return false;
}

/* Without a profiler of its own choosing, a newer NCCL looks for one in the net plugin. */
static bool check_profiler_fallback(struct doctor *doctor, const struct variable *named)
{
    struct library other;
    struct error ignored;

    if (strcasecmp(named->text, "none") == 0)
        doctor_fail(doctor, "profiler", USE_RUN,
                    "NCCL_PROFILER_PLUGIN=none hides every collective from Tactus");
    else if (probe_open_plugin(&other, ROLE_PROFILER, named->text, &ignored))
        doctor_fail(doctor, "profiler",
                    "start the job with `tactus run`, or move it to TACTUS_PROFILER: both then run",
                    "%s displaces Tactus, since NCCL takes one profiler", other.path);
    else if (!nccl_is_at_least(&doctor->nccl, NET_PROFILER_RELEASE))
        doctor_fail(doctor, "profiler", "set NCCL_PROFILER_PLUGIN=" PLUGIN_FILE,
                    "NCCL 2.27 does not look for a profiler in the net plugin");
    else
        return true;
    return false;
}

/* Changes the plan of `tactus run` into what these variables lead to without it. */
static void correct_plan(struct doctor *doctor, bool is_net_named)
{
    struct transport_plan *plan = &doctor->plan;
    const struct variable list = variable_get("NCCL_NET_PLUGIN");
    const bool is_asked_for = strcmp(variable_get("TACTUS_TRANSPORT").text, plan->name) == 0;

    if (plan->why_in_place && launch_is_ours(list.text)) {
        doctor_fail(doctor, "transport", USE_RUN,
                    "%s is not wrapped safely, and NCCL_NET_PLUGIN hides it from NCCL: %s",
                    plan->name, plan->why_in_place);
        *plan = (struct transport_plan){.owner = OWNER_NCCL};
    } else if (plan->owner != OWNER_NCCL && is_asked_for && !is_net_named) {
        doctor_warn(doctor, "transport", USE_RUN,
                    "TACTUS_TRANSPORT=%s is ignored: NCCL_NET_PLUGIN does not name tactus",
                    plan->name);
        *plan = (struct transport_plan){.owner = OWNER_NCCL};
    } else if (plan->owner == OWNER_WRAPPED && !is_asked_for && !launch_is_ours(list.text)) {
        plan->owner = OWNER_NCCL;
        plan->why_in_place = "the variables do not ask to wrap it";
    }
}

static void check_pinning(struct doctor *doctor)
{
    const bool is_pinned = strtol(variable_get("NCCL_NET_PLUGIN_REF_COUNT").text, NULL, 0) > 0;

    if (doctor->plan.owner != OWNER_NCCL && !is_pinned &&
        nccl_is_at_least(&doctor->nccl, NET_PROFILER_RELEASE) &&
        !nccl_is_at_least(&doctor->nccl, RELOADING_RELEASE))
        doctor_warn(doctor, "plugin", "set NCCL_NET_PLUGIN_REF_COUNT=1",
                    "this NCCL forgets the plugin once the job has destroyed its communicators");
}

static bool check_as_it_stands(struct doctor *doctor, const char *net,
                               const struct variable *profiler)
{
    const bool is_profiler_named = launch_is_ours(profiler->text);

    if ((*net && !open_as_nccl_would(doctor, ROLE_NET, net)) ||
        (is_profiler_named && !open_as_nccl_would(doctor, ROLE_PROFILER, profiler->text)) ||
        (!is_profiler_named && !check_profiler_fallback(doctor, profiler)))
        return false;
    correct_plan(doctor, *net);
    check_pinning(doctor);
    return true;
}

static bool set_up_as_run_would(struct doctor *doctor)
{
    char folder[PATH_MAX];
    struct error error;

    if (launch_find_plugin(folder, &error) &&
        (launch_set_variables(&doctor->plan, &doctor->nccl, folder) || error_no_memory(&error)) &&
        probe_open(&doctor->plugin, text_format("%s/" PLUGIN_FILE, folder).text, &error)) {
        doctor_ok(doctor, "launch", "no variable names the plugin; assuming `tactus run`");
        return true;
    }
    doctor_fail(doctor, "plugin", "install Tactus again", "%s", error.text);
    return false;
}

static void check_chained_profiler(struct doctor *doctor)
{
    const struct variable name = variable_get("TACTUS_PROFILER");
    struct library chained;
    struct error error;

    if (!name.text[0])
        return;
    if (probe_open_plugin(&chained, ROLE_PROFILER, name.text, &error))
        doctor_ok(doctor, "profiler", "%s runs behind Tactus", chained.path);
    else
        doctor_warn(doctor, "profiler", "put it on the library path, or give its whole path",
                    "the site's profiler does not load: %s", error.text);
}

bool doctor_check_loading(struct doctor *doctor)
{
    const struct text net = our_net_entry();
    const struct variable profiler = variable_get("NCCL_PROFILER_PLUGIN");
    const bool is_named = net.text[0] || launch_is_ours(profiler.text);

    if (!check_release(doctor) || !check_preloading(doctor))
        return false;
    launch_plan_transport(&doctor->plan, &doctor->nccl);
    if (!(is_named ? check_as_it_stands(doctor, net.text, &profiler) : set_up_as_run_would(doctor)))
        return false;

    const int net_version = nccl_chosen_version(&doctor->nccl, &doctor->plugin, ROLE_NET);

    doctor->profiler_version = nccl_chosen_version(&doctor->nccl, &doctor->plugin, ROLE_PROFILER);
    if (net_version == 0 || doctor->profiler_version == 0) {
        doctor_fail(doctor, "plugin", "install Tactus again",
                    "%s offers no interface that this NCCL takes", doctor->plugin.path);
        return false;
    }
    if (doctor->plan.owner == OWNER_NCCL) {
        doctor_ok(doctor, "plugin", "profiler v%d, and no net interface (%s)",
                  doctor->profiler_version, doctor->plugin.path);
    } else {
        doctor->net_version = net_version;
        doctor_ok(doctor, "plugin", "net v%d and profiler v%d (%s)", net_version,
                  doctor->profiler_version, doctor->plugin.path);
    }
    check_chained_profiler(doctor);
    return true;
}
