#include "plugin/launch/launch.h"

#include "common/base/array.h"
#include "plugin/ibverbs/hooks.h"
#include "plugin/nccl/variable.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first releases with GIN, and with a variable that names its plugin. */
#define GIN_RELEASE RELEASE(2, 28, 7)
#define GIN_VARIABLE_RELEASE RELEASE(2, 29, 7)

/* The first with NCCL_IBVERBS_LIB. */
#define VERBS_VARIABLE_RELEASE RELEASE(2, 30, 3)

bool launch_is_ours(const char *name)
{
    return strcmp(name, PLUGIN_NAME) == 0 || strcmp(basename(name), PLUGIN_FILE) == 0;
}

/* Copies LD_PRELOAD's other entries to `others`, if that is not NULL. */
static bool find_preload(char *others)
{
    bool is_found = false;
    char *end = others;

    /* The loader splits the list at spaces as well as colons. */
    for (const char *rest = getenv("LD_PRELOAD"); rest && *(rest += strspn(rest, " :"));) {
        const int length = (int)strcspn(rest, " :");
        const struct text entry = text_format("%.*s", length, rest);

        rest += length;
        if (strcmp(basename(entry.text), PLUGIN_FILE) == 0)
            is_found = true;
        else if (others)
            end = stpcpy(stpcpy(end, end == others ? "" : ":"), entry.text);
    }
    return is_found;
}

bool launch_is_preloaded(void)
{
    return find_preload(NULL);
}

bool launch_remove_preload(void)
{
    const char *all = getenv("LD_PRELOAD");
    char *others = calloc(all ? strlen(all) + 1 : 1, 1);
    const bool is_done =
        others && (!find_preload(others) ||
                   (*others ? setenv("LD_PRELOAD", others, 1) : unsetenv("LD_PRELOAD")) == 0);

    free(others);
    return is_done;
}

bool launch_find_plugin(char folder[PATH_MAX], struct error *error)
{
    /*
     * The folder goes on the job's library path, so an installation has one that holds nothing
     * else: a shared one could put another NCCL or CUDA in front of the job's own.
     */
    static const char *const places[] = {INSTALLED_LIBRARIES "/tactus", INSTALLED_LIBRARIES,
                                         "../lib"};
    char home[PATH_MAX];
    char path[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", home))
        return error_set(error, "cannot tell where this program is: %s", strerror(errno));
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s/" PLUGIN_FILE, home, places[i]);
        if (access(path, R_OK) != 0)
            continue;
        *strrchr(path, '/') = '\0';
        if (realpath(path, folder))
            return true;
    }
    return error_set(error,
                     "there is no " PLUGIN_FILE " in %s/" INSTALLED_LIBRARIES
                     "; build or install Tactus whole",
                     home);
}

/* NCCL_NET_PLUGIN without our own entry. It counts as unset where it held nothing else. */
static struct variable site_net_plugins(void)
{
    struct variable all = variable_get("NCCL_NET_PLUGIN");
    struct variable site = {.is_set = all.is_set && !launch_is_ours(all.text)};
    char *end = site.text;

    if (strcasecmp(all.text, "none") == 0)
        return site;
    for (char *name, *rest = all.text; (name = strsep(&rest, ","));) {
        if (*name && !launch_is_ours(name))
            end = stpcpy(stpcpy(end, end == site.text ? "" : ","), name);
    }
    return site;
}

bool launch_is_wrappable(const struct library *vendor, enum role role)
{
    return vendor->versions[role] >> OLDEST_WRAPPED_VERSION != 0;
}

const char *launch_lost_by_wrapping(const struct library *vendor, const struct nccl *nccl)
{
    if (vendor->versions[ROLE_COLLNET] && !launch_is_wrappable(vendor, ROLE_COLLNET))
        return "NCCL would no longer find its CollNet";
    if (vendor->versions[ROLE_GIN] && nccl_is_at_least(nccl, GIN_RELEASE) &&
        !nccl_is_at_least(nccl, GIN_VARIABLE_RELEASE))
        return "NCCL before 2.29.7 would no longer find its GIN";
    return NULL;
}

/* Wraps the plugin that NCCL would have loaded, unless that would change what the job gets. */
static void choose_for_site(struct transport_plan *plan, const struct nccl *nccl)
{
    struct variable site = site_net_plugins();
    const struct text name = probe_file(ROLE_NET, site.text);
    struct error ignored;

    if (site.is_set && !site.text[0])
        return;
    snprintf(plan->name, sizeof plan->name, "%s", site.is_set ? site.text : name.text);
    if (strchr(site.text, ',')) {
        plan->why_in_place = "only NCCL can tell which of several will start";
    } else if (!nccl_accepts_name(nccl, site.text)) {
        plan->why_in_place = "this NCCL ignores a plugin that is named by its path";
    } else if (strcasecmp(site.text, STATIC_PLUGIN_NAME) == 0) {
        plan->why_in_place = "it is part of the job's program";
    } else if (!probe_open_plugin(&plan->vendor, ROLE_NET, site.text, &ignored)) {
        /* NCCL passes over it, or finds it once the job's script has changed the library path. */
        plan->is_missing = site.is_set;
        return;
    } else if (!launch_is_wrappable(&plan->vendor, ROLE_NET)) {
        plan->why_in_place = "it is older than net v10";
    } else if (!nccl_chosen_version(nccl, &plan->vendor, ROLE_NET)) {
        plan->why_in_place = "it is too new for this NCCL, which would not have used it";
    } else {
        plan->why_in_place = launch_lost_by_wrapping(&plan->vendor, nccl);
    }
    if (!plan->why_in_place)
        plan->owner = OWNER_WRAPPED;
}

static bool is_our_transport(const char *name)
{
    return strcmp(name, "tcp") == 0 || strcmp(name, "verbs") == 0;
}

void launch_plan_transport(struct transport_plan *plan, const struct nccl *nccl)
{
    const struct variable transport = variable_get("TACTUS_TRANSPORT");
    struct error ignored;

    *plan = (struct transport_plan){.owner = OWNER_NCCL};
    if (!transport.text[0] || strcmp(transport.text, "auto") == 0) {
        choose_for_site(plan, nccl);
    } else if (strcmp(transport.text, "nccl") != 0) {
        snprintf(plan->name, sizeof plan->name, "%s", transport.text);
        plan->owner = is_our_transport(plan->name) ? OWNER_OURS : OWNER_WRAPPED;
        plan->is_missing = plan->owner == OWNER_WRAPPED &&
                           !probe_open_plugin(&plan->vendor, ROLE_NET, plan->name, &ignored);
    }
}

static bool set(const char *name, const char *value)
{
    return setenv(name, value, 1) == 0;
}

/* Sets a variable to two lists joined; either may be empty. */
static bool set_joined(const char *name, const char *first, const char *comma, const char *second)
{
    char *value;

    if (asprintf(&value, "%s%s%s", first, *first && *second ? comma : "", second) < 0)
        return false;

    const bool is_set = set(name, value);

    free(value);
    return is_set;
}

/* NCCL 2.27.3 takes no paths, and we may have guessed the release wrong, so plugins go by name. */
static bool add_to_library_path(const char *folder, bool is_first)
{
    const char *inherited = getenv("LD_LIBRARY_PATH");
    const char *path = inherited ? inherited : "";
    const size_t length = strlen(folder);

    for (const char *entry = path; *entry; entry += *entry == ':') {
        if (strcspn(entry, ":") == length && strncmp(entry, folder, length) == 0)
            return true;
        entry += strcspn(entry, ":");
    }
    return set_joined("LD_LIBRARY_PATH", is_first ? folder : path, ":", is_first ? path : folder);
}

/* Points a variable at the vendor, where NCCL would have fallen back on it for that role. */
static bool keep_role(const struct transport_plan *plan, const struct nccl *nccl, enum role role,
                      const char *variable)
{
    struct text file =
        text_format("%s", strchr(plan->name, '/') ? plan->name : basename(plan->vendor.path));
    struct library usual;
    struct error ignored;

    if (!plan->vendor.versions[role] || variable_get(variable).is_set ||
        probe_open_plugin(&usual, role, "", &ignored))
        return true;
    if (nccl_accepts_name(nccl, file.text))
        return set(variable, file.text);

    char *slash = strrchr(file.text, '/');

    *slash = '\0';
    return add_to_library_path(file.text, false) && set(variable, slash + 1);
}

static bool wrap_vendor(const struct transport_plan *plan, const struct nccl *nccl)
{
    /* A site's plugin that happens to be called "tcp" is not our transport. */
    const struct text file = probe_file(ROLE_NET, plan->name);

    return set("TACTUS_TRANSPORT", is_our_transport(plan->name) ? file.text : plan->name) &&
           keep_role(plan, nccl, ROLE_TUNER, "NCCL_TUNER_PLUGIN") &&
           keep_role(plan, nccl, ROLE_GIN, "NCCL_GIN_PLUGIN") &&
           keep_role(plan, nccl, ROLE_RMA, "NCCL_RMA_PLUGIN");
}

/* What NCCL would have tried without us, or else the vendor that TACTUS_TRANSPORT names. */
static struct variable fallback_plugins(const struct transport_plan *plan)
{
    struct variable site = site_net_plugins();
    const struct text usual = probe_file(ROLE_NET, "");
    struct library library;
    struct error ignored;

    if (site.text[0])
        return site;
    if (!variable_get("NCCL_NET_PLUGIN").is_set &&
        probe_open_plugin(&library, ROLE_NET, "", &ignored))
        snprintf(site.text, sizeof site.text, "%s", usual.text);
    else if (plan->vendor.path[0])
        snprintf(site.text, sizeof site.text, "%s", plan->name);
    return site;
}

static bool load_net_half(const struct transport_plan *plan)
{
    const long pins = strtol(variable_get("NCCL_NET_PLUGIN_REF_COUNT").text, NULL, 0);

    /* If ours is missing on some host or declines to start, NCCL goes on down the list. */
    if (!set_joined("NCCL_NET_PLUGIN", PLUGIN_NAME, ",", fallback_plugins(plan).text))
        return false;
    /* Releases up to 2.29.7 forget a plugin once they have unloaded it with its last user. */
    return pins > 0 || set("NCCL_NET_PLUGIN_REF_COUNT", "1");
}

/* NCCL takes one profiler, so the one that it would have taken goes behind ours. */
static bool load_profiler_half(const struct transport_plan *plan, const struct nccl *nccl)
{
    const struct variable site = variable_get("NCCL_PROFILER_PLUGIN");
    const char *chained = NULL;
    struct library usual;
    struct error ignored;

    if (variable_get("TACTUS_PROFILER").is_set || launch_is_ours(site.text) ||
        strcasecmp(site.text, "none") == 0)
        chained = NULL;
    else if (site.text[0])
        chained = site.text;
    else if (probe_open_plugin(&usual, ROLE_PROFILER, "", &ignored))
        chained = basename(usual.path);
    else if (plan->vendor.versions[ROLE_PROFILER] && nccl_is_at_least(nccl, NET_PROFILER_RELEASE))
        chained = plan->vendor.path;
    return (!chained || set("TACTUS_PROFILER", chained)) &&
           set("NCCL_PROFILER_PLUGIN", PLUGIN_FILE);
}

/*
 * If it were named alone, our net half would keep NCCL from loading the plugin that we leave to it.
 */
static bool leave_to_nccl(const struct transport_plan *plan)
{
    return !plan->why_in_place || !launch_is_ours(variable_get("NCCL_NET_PLUGIN").text) ||
           set("NCCL_NET_PLUGIN", plan->name);
}

bool launch_set_variables(const struct transport_plan *plan, const struct nccl *nccl,
                          const char *folder)
{
    return add_to_library_path(folder, true) && load_profiler_half(plan, nccl) &&
           (plan->owner == OWNER_NCCL ? leave_to_nccl(plan) : load_net_half(plan)) &&
           (plan->owner != OWNER_WRAPPED || wrap_vendor(plan, nccl));
}

static struct text stand_in_path(const char *folder)
{
    return text_format("%s/" VERBS_STAND_IN_FOLDER "/libibverbs.so", folder);
}

bool launch_can_steer(const char *folder, struct error *error)
{
    const struct variable site = variable_get("NCCL_IBVERBS_LIB");
    const struct text path = stand_in_path(folder);

    if (site.text[0] && strcmp(site.text, path.text) != 0)
        return error_set(error, "NCCL_IBVERBS_LIB names a library of the site's own");
    return access(path.text, R_OK) == 0 || error_set(error, "there is no %s", path.text);
}

/* Other users of the unversioned name get it from the library path too, and it passes them on. */
bool launch_steer(const struct nccl *nccl, const char *folder)
{
    const bool has_variable =
        nccl->library.path[0] && nccl_is_at_least(nccl, VERBS_VARIABLE_RELEASE);

    return set("NCCL_IBVERBS_LIB", stand_in_path(folder).text) &&
           (has_variable ||
            add_to_library_path(text_format("%s/" VERBS_STAND_IN_FOLDER, folder).text, true));
}

bool launch_is_steered(void)
{
    const char *path = getenv("NCCL_IBVERBS_LIB");

    return path && strstr(path, stand_in_path("").text);
}
