/* What a shared library is to NCCL, learned by having the system's loader open it in a child. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

#include <stdint.h>

/* NCCL's kinds of plugin. One library can be several. */
enum role {
    ROLE_NET,
    ROLE_COLLNET,
    ROLE_PROFILER,
    ROLE_TUNER,
    ROLE_GIN,
    ROLE_RMA,
    ROLES,
};

/* NCCL's own code for a release. */
#define RELEASE(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

/* Zeroed where nothing was opened. */
struct library {
    char path[PATH_MAX];
    int release;              /* where it is NCCL itself; else 0 */
    uint32_t versions[ROLES]; /* bit N is set if it offers version N of the role's interface */
};

/* `file` is as for dlopen(). NULL stands for NCCL where LD_PRELOAD brought it. */
bool probe_open(struct library *library, const char *file, struct error *error);

/* Opens a plugin under the names that NCCL tries for `name`, such as "ofi" or a path. */
bool probe_open_plugin(struct library *library, enum role role, const char *name,
                       struct error *error);

/* The file name that `name` is short for: "ofi" is "libnccl-net-ofi.so", "" is "libnccl-net.so". */
struct text probe_file(enum role role, const char *name);
