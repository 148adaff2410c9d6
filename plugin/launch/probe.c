#include "plugin/launch/probe.h"

#include "plugin/launch/child.h"
#include "plugin/nccl/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define NEWEST_VERSION 31

static const struct {
    const char *symbol;
    const char *file;
} prefixes[ROLES] = {
    [ROLE_NET] = {"ncclNetPlugin", "libnccl-net"},
    [ROLE_COLLNET] = {"ncclCollNetPlugin", "libnccl-net"},
    [ROLE_PROFILER] = {"ncclProfiler", "libnccl-profiler"},
    [ROLE_TUNER] = {"ncclTunerPlugin", "libnccl-tuner"},
    [ROLE_GIN] = {"ncclGinPlugin", "libnccl-gin"},
    [ROLE_RMA] = {"ncclRmaPlugin", "libnccl-rma"},
};

struct inquiry {
    const char *file;
    struct library library;
    struct error error;
};

static uint32_t offered_versions(void *handle, enum role role)
{
    uint32_t versions = 0;

    for (int version = 1; version <= NEWEST_VERSION; version++) {
        if (library_symbol(handle, prefixes[role].symbol, version))
            versions |= UINT32_C(1) << version;
    }
    return versions;
}

static void inquire(void *state)
{
    struct inquiry *inquiry = state;
    struct library *library = &inquiry->library;
    void *handle = dlopen(inquiry->file, RTLD_NOW | RTLD_LOCAL);

    if (!handle) {
        error_format(&inquiry->error, "%s", dlerror());
        return;
    }

    int (*get_release)(int *release) = dlsym(handle, "ncclGetVersion");
    struct link_map *map = NULL;
    Dl_info home;

    if (get_release)
        get_release(&library->release);
    for (enum role role = 0; role < ROLES; role++)
        library->versions[role] = offered_versions(handle, role);
    if (inquiry->file && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
        snprintf(library->path, sizeof library->path, "%s", map->l_name);
    else if (get_release && dladdr(get_release, &home))
        snprintf(library->path, sizeof library->path, "%s", home.dli_fname);
    else
        error_format(&inquiry->error, "NCCL is not preloaded");
}

bool probe_open(struct library *library, const char *file, struct error *error)
{
    struct inquiry inquiry = {.file = file};

    *library = (struct library){0};
    if (!child_call(inquire, &inquiry, sizeof inquiry, error))
        return error_wrap(error, "%s cannot be loaded: ", file ? file : "LD_PRELOAD");
    if (!inquiry.library.path[0])
        return error_set(error, "%s", inquiry.error.text);
    *library = inquiry.library;
    return true;
}

struct text probe_file(enum role role, const char *name)
{
    if (strchr(name, '/') || (strncmp(name, "lib", 3) == 0 && strstr(name, ".so")))
        return text_format("%s", name);
    return text_format("%s%s%s.so", prefixes[role].file, *name ? "-" : "", name);
}

bool probe_open_plugin(struct library *library, enum role role, const char *name,
                       struct error *error)
{
    const struct text file = probe_file(role, name);

    if (*name && strcmp(name, file.text) != 0 && probe_open(library, name, error))
        return true;
    return probe_open(library, file.text, error);
}
