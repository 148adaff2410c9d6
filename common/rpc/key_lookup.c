#include "common/rpc/key_lookup.h"

#include "common/input/source.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *key_path_from_environment(void)
{
    const char *path = getenv("TACTUS_KEYS");

    return path && *path ? path : NULL;
}

static bool find_named(const char *folder, const struct identity *identity, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s.key", folder, identity_label(identity).text);
    return access(path, R_OK) == 0;
}

static bool find_sole(const char *folder, enum key_role role, char path[PATH_MAX])
{
    DIR *listing = opendir(folder);
    char pattern[32];
    size_t count = 0;

    if (!listing)
        return false;
    snprintf(pattern, sizeof pattern, "%s-*.key", key_role_name(role));
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, 0) != 0 ||
            faccessat(dirfd(listing), entry->d_name, R_OK, 0) != 0)
            continue;
        snprintf(path, PATH_MAX, "%s/%s", folder, entry->d_name);
        count++;
    }
    closedir(listing);
    return count == 1;
}

/* ROLE-NAME.key, or else ROLE.key, or else the only readable key of that role. */
static bool find(const char *folder, const struct identity *wanted, char path[PATH_MAX])
{
    return find_named(folder, wanted, path) ||
           find_named(folder, &(struct identity){.role = wanted->role}, path) ||
           find_sole(folder, wanted->role, path);
}

/* `wanted` is in order of preference, and ends with a zeroed one. */
static bool choose(struct key *key, const char *path, const struct identity *wanted,
                   struct error *error)
{
    char found[PATH_MAX];

    if (!path_is_folder(path))
        return key_read(key, KEY_SECRET, path, error);
    for (const struct identity *each = wanted; each->role != ROLE_ANYONE; each++) {
        if (find(path, each, found))
            return key_read(key, KEY_SECRET, found, error);
    }
    return error_set(error,
                     "%s has no %s.key that this user can read; make one with `tactus keygen`, or "
                     "name the key's own file",
                     path, identity_label(wanted).text);
}

static bool refuse(const struct key *key, const char *path, const char *need, struct error *error)
{
    return error_set(error, "%s: this is the key \"%s\", and %s", path,
                     identity_label(&key->identity).text, need);
}

bool key_for_agent(struct key *key, const char *path, const char *host, struct error *error)
{
    struct identity wanted[2] = {{.role = ROLE_AGENT}};

    name_copy(wanted->name, host);
    if (!choose(key, path, wanted, error))
        return false;
    if (key->identity.role != ROLE_AGENT)
        return refuse(key, path, "an agent needs an agent's", error);
    return !key->identity.name[0] || identity_equals(&key->identity, wanted) ||
           error_set(error, "%s: this key is for the host %s, and this host is %s", path,
                     key->identity.name, host);
}

bool key_for_job(struct key *key, const char *path, struct error *error)
{
    const struct identity wanted[2] = {identity_of_user(geteuid())};

    return choose(key, path, wanted, error) && (key->identity.role == ROLE_TENANT ||
                                                refuse(key, path, "a job needs a tenant's", error));
}

bool key_for_command(struct key *key, const char *path, struct error *error)
{
    const struct identity wanted[4] = {
        {.role = ROLE_OPERATOR}, identity_of_user(geteuid()), {.role = ROLE_AGENT}};

    return choose(key, path, wanted, error) &&
           (key->identity.role != ROLE_SCHEDULER ||
            refuse(key, path, "a command needs an operator's or a tenant's", error));
}
