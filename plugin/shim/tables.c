#include "plugin/shim/tables.h"

#include "plugin/nccl/library.h"
#include "plugin/nccl/release.h"
#include "plugin/nccl/settings.h"
#include "plugin/shim/object.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define NET_FAMILY "ncclNetPlugin"
#define OLDEST_NET_VERSION 6

/* Other threads may be writing to the words that we look at, and most are no table. */
#define LOOKS_ANYWHERE __attribute__((no_sanitize("address", "thread")))

struct search {
    struct object nccl;
    int release; /* 0 if its tables are not known */
    void (*take)(const struct found_table *found);
    const union net_table *original; /* whose copy is sought */
};

static int find_release(const struct object *nccl)
{
    void *library = dlopen(*nccl->path ? nccl->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    enum nccl_result (*get_version)(int *release) =
        library ? dlsym(library, "ncclGetVersion") : NULL;
    int release = 0;

    /* It may have come from another NCCL, which this one's library needs. */
    if (get_version && object_memory_at(nccl, get_version, 1) == OBJECT_CODE)
        get_version(&release);
    if (library)
        dlclose(library);
    return nccl_tables_are_known(release) ? release : 0;
}

static void offer(const struct search *search, union net_table *table, bool is_nccl_socket)
{
    if (object_memory_at(&search->nccl, table, sizeof table->v10) == OBJECT_VARIABLE)
        search->take(&(struct found_table){
            table, false, search->release < NCCL_FIRST_NET_V11_RELEASE, is_nccl_socket});
}

LOOKS_ANYWHERE static bool is_named(const struct object *nccl, const char *name, const char *word)
{
    const enum object_memory memory = object_memory_at(nccl, name, strlen(word) + 1);
    size_t length = 0;

    /* Some linkers put text constants among the code. */
    if (memory != OBJECT_CONSTANT && memory != OBJECT_CODE)
        return false;
    while (word[length] && name[length] == word[length])
        length++;
    return name[length] == word[length];
}

LOOKS_ANYWHERE static bool has_every_call(const struct object *nccl, const struct nccl_net_v10 *net)
{
    const void *const calls[] = {
        net->init,
        net->devices,
        net->get_properties,
        net->listen,
        net->connect,
        net->io.accept,
        net->io.register_memory,
        net->io.deregister_memory,
        net->io.isend,
        net->io.irecv,
        net->io.iflush,
        net->io.test,
        net->io.close_send,
        net->io.close_receive,
        net->io.close_listen,
    };

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (object_memory_at(nccl, calls[i], 1) != OBJECT_CODE)
            return false;
    }
    return true;
}

LOOKS_ANYWHERE static void try_built_in(void *address, void *context)
{
    const struct search *search = context;
    union net_table *table = address;
    const char *name = table->v10.name;

    if (!name)
        return;

    const bool is_socket = is_named(&search->nccl, name, "Socket");

    if ((is_socket || is_named(&search->nccl, name, "IB")) &&
        has_every_call(&search->nccl, &table->v10))
        offer(search, table, is_socket);
}

/* These members have had their places since v6, and NCCL copies them as they are. */
LOOKS_ANYWHERE static void try_copy(void *address, void *context)
{
    const struct search *search = context;
    const struct nccl_net_v10 *original = &search->original->v10;
    union net_table *table = address;

    if (table->v10.name == original->name && table->v10.io.test == original->io.test &&
        table->v10.io.close_listen == original->io.close_listen && original->io.test)
        offer(search, table, false);
}

static void find_site_tables(struct search *search, void *library)
{
    for (int version = OLDEST_NET_VERSION; version <= NCCL_NEWEST_NET_VERSION; version++) {
        union net_table *table = library_symbol(library, NET_FAMILY, version);
        struct object plugin;

        if (!table)
            continue;
        search->original = table;
        if (search->release)
            object_visit_variables(&search->nccl, sizeof table->v10, try_copy, search);
        if (version < 10 || !table->v10.io.isend || !object_find(table, &plugin))
            continue;

        const enum object_memory memory = object_memory_at(&plugin, table, sizeof table->v10);

        if (memory == OBJECT_VARIABLE || memory == OBJECT_RELRO)
            search->take(
                &(struct found_table){table, memory == OBJECT_RELRO, version == 10, false});
    }
}

static void find_site_plugins(struct search *search)
{
    const char *setting = setting_text("NCCL_NET_PLUGIN");
    char list[PATH_MAX];
    char *rest = list;

    snprintf(list, sizeof list, "%s", setting ? setting : LIBRARY_DEFAULT_NET);
    for (const char *name; (name = strsep(&rest, ","));) {
        void *library = *name ? library_find_loaded("libnccl-net", name) : NULL;

        if (library)
            find_site_tables(search, library);
    }
}

void tables_find(nccl_logger *logger, void (*take)(const struct found_table *found))
{
    static nccl_logger *searched;
    struct search search = {.take = take};

    if (logger && object_find(logger, &search.nccl))
        search.release = find_release(&search.nccl);
    /* Its own tables never change. */
    if (search.release && logger != searched)
        object_visit_variables(&search.nccl, sizeof(struct nccl_net_v10), try_built_in, &search);
    searched = logger;
    find_site_plugins(&search);
}
