#include "plugin/nccl/library.h"

#include "plugin/nccl/profiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Well past the newest version of any of NCCL's interfaces. */
#define MAX_VERSION 32

/*
 * What identifies a library as ours: its profiler keeps our name, whatever is wrapped or chained.
 */
static bool is_ours(void *library)
{
    const struct nccl_profiler_v4 *profiler = dlsym(library, "ncclProfiler_v4");

    return profiler && profiler->name && strcmp(profiler->name, LIBRARY_OWN_NAME) == 0;
}

bool library_self_is_global(void)
{
    /* Not RTLD_DEFAULT, which also searches the caller's own scope. */
    void *program = dlopen(NULL, RTLD_LAZY);
    const bool is_global = program && is_ours(program);

    if (program)
        dlclose(program);
    return is_global;
}

static void *open_by_either_name(const char *prefix, const char *name, int flags)
{
    void *library = dlopen(name, flags);
    char file[PATH_MAX];

    if (library || strchr(name, '/') || strstr(name, ".so"))
        return library;
    snprintf(file, sizeof file, "%s-%s.so", prefix, name);
    return dlopen(file, flags);
}

void *library_find_loaded(const char *prefix, const char *name)
{
    void *library = open_by_either_name(prefix, name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);

    return library && !is_ours(library) ? library : NULL;
}

void *library_open(const char *prefix, const char *name, bool *is_absent, struct error *error)
{
    /* Some plugins write to their own tables by name, and would reach ours if those are global. */
    const int flags =
        RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | (library_self_is_global() ? RTLD_DEEPBIND : 0);
    void *library = open_by_either_name(prefix, name, flags);

    if (!library) {
        error_format(error, "%s", dlerror());
        /* The message starts with the file at fault, which may be one that the library needs. */
        *is_absent = strncmp(error->text, name, strlen(name)) == 0;
        return NULL;
    }
    *is_absent = is_ours(library);
    if (!*is_absent)
        return library;
    error_format(error, "%s is Tactus itself", name);
    return NULL;
}

void *library_symbol(void *library, const char *family, int version)
{
    char name[64];

    snprintf(name, sizeof name, "%s_v%d", family, version);
    return dlsym(library, name);
}

int library_newest_version(void *library, const char *family)
{
    int version = MAX_VERSION;

    while (version > 0 && !library_symbol(library, family, version))
        version--;
    return version;
}
