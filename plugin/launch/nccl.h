/* The NCCL that a job would load, and what that release can do. */
#pragma once

#include "plugin/launch/probe.h"

/* The first release that tells a profiler when a send is about to be made. */
#define OLDEST_RELEASE RELEASE(2, 27, 3)

/* The first that looks for a profiler in the net plugin's library. */
#define NET_PROFILER_RELEASE RELEASE(2, 28, 3)

struct nccl {
    struct library library; /* zeroed where none was found, which counts as the newest release */
    const char *origin;     /* how it was found, for people */
};

/*
 * Tries LD_PRELOAD, then what the programs in `command` link to or, being Python, would import,
 * then the Python on PATH, then the library path. `command` ends with NULL and may be empty.
 * This is a guess: a script may choose another environment before it starts the job.
 */
void nccl_find(struct nccl *nccl, char *const *command);

/* Opens the file that the user has named instead. */
bool nccl_open(struct nccl *nccl, const char *file, struct error *error);

bool nccl_is_at_least(const struct nccl *nccl, int release);

/* The version of the net or profiler interface that it would take from the plugin, or 0. */
int nccl_chosen_version(const struct nccl *nccl, const struct library *plugin, enum role role);

/* Whether it would try to open a plugin of this name: 2.27.3 takes no paths. */
bool nccl_accepts_name(const struct nccl *nccl, const char *name);

/* Such as "2.28.9". */
struct text nccl_release_text(const struct nccl *nccl);
