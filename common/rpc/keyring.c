#include "common/rpc/keyring.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool keyring_read_own(struct key *key, const char *folder, struct error *error)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/" KEY_OF_SCHEDULER, folder);
    if (access(path, F_OK) != 0 && errno != EACCES)
        return error_set(error,
                         "%s is not a folder with a " KEY_OF_SCHEDULER "; `tactus keygen DIR` "
                         "makes one",
                         folder);
    return key_read(key, KEY_SECRET, path, error) &&
           (key->identity.role == ROLE_SCHEDULER ||
            error_set(error, "%s: this is the key \"%s\", and not a scheduler's", path,
                      identity_label(&key->identity).text));
}

static bool add(struct map *allowed, const char *path, struct error *error)
{
    struct key key;

    if (!key_read(&key, KEY_PUBLIC, path, error))
        return false;
    if (key.identity.role == ROLE_SCHEDULER)
        return error_set(error, "%s: a scheduler's key does not belong on the list", path);
    /* A key in two files is refused, as removing one of them would seem to revoke it. */
    if (map_get(allowed, key.public_key, KEY_BYTES))
        return error_set(error, "%s: another file on the list holds the same key", path);

    struct key *copy = map_get_or_add(allowed, key.public_key, KEY_BYTES, sizeof *copy);

    if (copy)
        *copy = key;
    return copy || error_no_memory(error);
}

static int is_public_key(const struct dirent *entry)
{
    return fnmatch("*.pub", entry->d_name, FNM_PERIOD) == 0;
}

static bool read_list(const struct keyring *keyring, bool is_strict, struct map *allowed,
                      struct error *error)
{
    char path[PATH_MAX];
    struct dirent **entries;
    struct stat folder;

    snprintf(path, sizeof path, "%s/" KEY_ALLOWED_FOLDER, keyring->folder);
    if (stat(path, &folder) == 0 && (folder.st_mode & S_IWOTH))
        return error_set(error, "%s: every user can add a key to this list; `chmod o-w` it", path);

    const int count = scandir(path, &entries, is_public_key, alphasort);
    bool is_read = true;

    if (count < 0)
        return error_set(error, "%s: cannot read the list of keys: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/" KEY_ALLOWED_FOLDER "/%s", keyring->folder,
                 entries[i]->d_name);
        free(entries[i]);
        if (!is_read || add(allowed, path, error))
            continue;
        if (is_strict)
            is_read = false;
        else
            log_info(keyring->log, "a key is left out: %s", error->text);
    }
    free(entries);
    return is_read;
}

bool keyring_open(struct keyring *keyring, const char *folder, struct log *log, struct error *error)
{
    *keyring = (struct keyring){.folder = folder, .log = log};
    return keyring_read_own(&keyring->own, folder, error) &&
           read_list(keyring, true, &keyring->allowed, error);
}

void keyring_close(struct keyring *keyring)
{
    map_free_values(&keyring->allowed);
    sodium_memzero(&keyring->own, sizeof keyring->own);
}

void keyring_reload(struct keyring *keyring)
{
    struct map allowed = {0};
    struct error error;

    if (!read_list(keyring, false, &allowed, &error)) {
        log_info(keyring->log, "the old list of keys stays in force: %s", error.text);
        return;
    }
    map_free_values(&keyring->allowed);
    keyring->allowed = allowed;
    log_info(keyring->log, "reloaded the list of keys, which holds %zu", map_count(&allowed));
}

const struct identity *keyring_find(const struct keyring *keyring,
                                    const uint8_t public_key[KEY_BYTES])
{
    const struct key *key = map_get(&keyring->allowed, public_key, KEY_BYTES);

    return key ? &key->identity : NULL;
}
