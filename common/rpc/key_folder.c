#include "common/rpc/key_folder.h"

#include "common/base/text.h"
#include "common/rpc/keyring.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_file(struct key_folder *folder, const struct key *key, enum key_part part,
                       struct error *error)
{
    char *path = folder->files[folder->file_count];

    snprintf(path, PATH_MAX, part == KEY_SECRET ? "%s/%s.key" : "%s/" KEY_ALLOWED_FOLDER "/%s.pub",
             folder->path, identity_label(&key->identity).text);
    if (!key_write(key, part, path, error))
        return false;
    folder->file_count++;
    return true;
}

static bool add_key(struct key_folder *folder, const struct identity *identity, struct error *error)
{
    struct key key;

    return key_generate(&key, identity, &folder->scheduler, error) &&
           write_file(folder, &key, KEY_SECRET, error) &&
           write_file(folder, &key, KEY_PUBLIC, error);
}

static bool make_folder(const char *path, struct error *error)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST ||
           error_set(error, "%s: cannot make the folder: %s", path, strerror(errno));
}

static bool start_folder(struct key_folder *folder, struct error *error)
{
    const struct identity tenant = identity_of_user(geteuid());

    return make_folder(folder->path, error) &&
           make_folder(text_format("%s/" KEY_ALLOWED_FOLDER, folder->path).text, error) &&
           key_generate(&folder->scheduler, &(struct identity){.role = ROLE_SCHEDULER}, NULL,
                        error) &&
           write_file(folder, &folder->scheduler, KEY_SECRET, error) &&
           add_key(folder, &(struct identity){.role = ROLE_AGENT}, error) &&
           add_key(folder, &(struct identity){.role = ROLE_OPERATOR}, error) &&
           add_key(folder, &tenant, error);
}

static bool add_keys(struct key_folder *folder, const struct identity *identities, size_t count,
                     struct error *error)
{
    bool are_added = keyring_read_own(&folder->scheduler, folder->path, error);

    for (size_t i = 0; are_added && i < count; i++)
        are_added = add_key(folder, &identities[i], error);
    return are_added;
}

bool key_folder_write(struct key_folder *folder, const struct identity *identities, size_t count,
                      struct error *error)
{
    if (count > 0 ? add_keys(folder, identities, count, error) : start_folder(folder, error))
        return true;
    for (size_t i = 0; i < folder->file_count; i++)
        unlink(folder->files[i]);
    return false;
}
