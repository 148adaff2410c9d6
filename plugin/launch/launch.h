/*
 * Sets up the environment so that a job's NCCL loads the plugin and keeps what the site has chosen:
 * its net plugin, profiler, tuner and GIN. Doing so twice changes nothing. Our library is both a
 * net plugin and a profiler, which are called its two halves here.
 */
#pragma once

#include "plugin/launch/nccl.h"

#define PLUGIN_NAME "tactus"
#define PLUGIN_FILE "libnccl-net-" PLUGIN_NAME ".so"

/* As NCCL_NET_PLUGIN, it makes NCCL look for the plugin in the program itself. */
#define STATIC_PLUGIN_NAME "STATIC_PLUGIN"

/* The oldest net and CollNet interfaces that the plugin can wrap. */
#define OLDEST_WRAPPED_VERSION 10

/* Whose transport moves the bytes. */
enum transport_owner {
    OWNER_NCCL,    /* whatever NCCL chooses */
    OWNER_WRAPPED, /* a vendor's plugin, inside ours */
    OWNER_OURS,    /* tcp or verbs */
};

/* Which transport a job will use, and what becomes of the site's own net plugin. */
struct transport_plan {
    enum transport_owner owner;
    char name[PATH_MAX];      /* "tcp", "verbs" or the vendor's plugin; may be empty */
    struct library vendor;    /* zeroed where it does not load here */
    bool is_missing;          /* the vendor's plugin was asked for, and does not load here */
    const char *why_in_place; /* why a vendor's plugin is not wrapped, or NULL */
};

/* Whether an entry of NCCL_NET_PLUGIN or NCCL_PROFILER_PLUGIN means our library. */
bool launch_is_ours(const char *name);

/*
 * Whether LD_PRELOAD names our library. That does not make NCCL load it, and lets its tables shadow
 * those of the site's net plugin.
 */
bool launch_is_preloaded(void);

/* Takes our library out of LD_PRELOAD, and keeps the others. False only when memory runs out. */
bool launch_remove_preload(void);

/* Finds the folder of our library, from where this program is. */
bool launch_find_plugin(char folder[PATH_MAX], struct error *error);

/* Reads the environment and changes nothing. */
void launch_plan_transport(struct transport_plan *plan, const struct nccl *nccl);

/* Whether the vendor's net or CollNet interface is new enough. */
bool launch_is_wrappable(const struct library *vendor, enum role role);

/* What the vendor's plugin does that NCCL would no longer find if it were wrapped, or NULL. */
const char *launch_lost_by_wrapping(const struct library *vendor, const struct nccl *nccl);

/* Changes this process's environment. False only when memory runs out. */
bool launch_set_variables(const struct transport_plan *plan, const struct nccl *nccl,
                          const char *folder);

/* Fails, saying why, unless NCCL can be given that folder's stand-in for libibverbs. */
bool launch_can_steer(const char *folder, struct error *error);

/* Has NCCL open that. False only when memory runs out. */
bool launch_steer(const struct nccl *nccl, const char *folder);

/* Whether the environment already has it do so. */
bool launch_is_steered(void);
