/* Other people's NCCL plugins, which we load in NCCL's place. */
#pragma once

#include "common/base/error.h"

/*
 * Opens `name`, or else "PREFIX-name.so", as NCCL would. The library stays loaded. Fails if it is
 * this plugin or a copy of it, which could only call itself. `*is_absent` says whether there
 * is no other library called `name` at all.
 */
void *library_open(const char *prefix, const char *name, bool *is_absent, struct error *error);

/* The same, but only one that is loaded already and is not ours. */
void *library_find_loaded(const char *prefix, const char *name);

/* The library's symbol "FAMILY_vVERSION", or NULL. */
void *library_symbol(void *library, const char *family, int version);

/* The newest version of a family of symbols that the library has, or 0. */
int library_newest_version(void *library, const char *family);

/* Whether we were loaded into the global scope, as by LD_PRELOAD, rather than by NCCL. */
bool library_self_is_global(void);

/* What NCCL loads when NCCL_NET_PLUGIN is unset. */
#define LIBRARY_DEFAULT_NET "libnccl-net.so"

/* The name of our own tables, until they take a transport's. */
#define LIBRARY_OWN_NAME "Tactus"
