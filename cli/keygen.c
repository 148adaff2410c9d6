/* `tactus keygen` */
#include "cli/command.h"
#include "cli/tenant_name.h"
#include "common/rpc/keyring.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new folder has a key of each role, and all but the scheduler's have a .pub file too. */
#define MAX_FILES 7

/* What one call writes: all of it, or none. */
struct batch {
    const char *folder;
    struct key scheduler;
    char paths[MAX_FILES][PATH_MAX];
    size_t count;
};

static bool write_file(struct batch *batch, const struct key *key, enum key_part part,
                       struct error *error)
{
    char *path = batch->paths[batch->count];

    snprintf(path, PATH_MAX, part == KEY_SECRET ? "%s/%s.key" : "%s/" KEY_ALLOWED_FOLDER "/%s.pub",
             batch->folder, identity_label(&key->identity).text);
    if (!key_write(key, part, path, error))
        return false;
    batch->count++;
    return true;
}

static bool add_key(struct batch *batch, const struct identity *identity, struct error *error)
{
    struct key key;

    return key_generate(&key, identity, &batch->scheduler, error) &&
           write_file(batch, &key, KEY_SECRET, error) && write_file(batch, &key, KEY_PUBLIC, error);
}

static bool make_folder(const char *path, struct error *error)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST ||
           error_set(error, "%s: cannot make the folder: %s", path, strerror(errno));
}

static bool start_folder(struct batch *batch, struct error *error)
{
    struct identity tenant = {.role = ROLE_TENANT};
    char path[PATH_MAX];

    snprintf(tenant.name, sizeof tenant.name, "%u", (unsigned)geteuid());
    snprintf(path, sizeof path, "%s/" KEY_ALLOWED_FOLDER, batch->folder);
    return make_folder(batch->folder, error) && make_folder(path, error) &&
           key_generate(&batch->scheduler, &(struct identity){.role = ROLE_SCHEDULER}, NULL,
                        error) &&
           write_file(batch, &batch->scheduler, KEY_SECRET, error) &&
           add_key(batch, &(struct identity){.role = ROLE_AGENT}, error) &&
           add_key(batch, &(struct identity){.role = ROLE_OPERATOR}, error) &&
           add_key(batch, &tenant, error);
}

static bool add_keys(struct batch *batch, const struct identity *identities, size_t count,
                     struct error *error)
{
    bool are_added = keyring_read_own(&batch->scheduler, batch->folder, error);

    for (size_t i = 0; are_added && i < count; i++)
        are_added = add_key(batch, &identities[i], error);
    return are_added;
}

static int make_keys(const char *folder, const struct identity *identities, size_t count)
{
    struct batch batch = {.folder = folder};
    struct error error;

    if (!(count > 0 ? add_keys(&batch, identities, count, &error) : start_folder(&batch, &error))) {
        for (size_t i = 0; i < batch.count; i++)
            unlink(batch.paths[i]);
        return command_failed(&error);
    }
    for (size_t i = 0; i < batch.count; i++)
        puts(batch.paths[i]);
    if (count > 0)
        fputs("tactus: a scheduler that is running reads its list again at SIGHUP\n", stderr);
    return EXIT_SUCCESS;
}

static bool parse_identity(enum key_role role, const char *word, struct identity *identity,
                           struct error *error)
{
    identity->role = role;
    name_copy(identity->name, word);
    if (role != ROLE_TENANT)
        return key_check_name(word, error);
    return tenant_name_parse(word, identity->name, error) && key_check_name(identity->name, error);
}

static int run_keygen(const struct command *command, int argc, char **argv)
{
    const char *names[KEY_ROLES] = {0};
    const struct flag flags[] = {
        {"tenant", "USER", "add a key for that tenant's jobs; or k8s:NAMESPACE",
         &names[ROLE_TENANT]},
        {"agent", "HOST", "add a key for that host's agent alone", &names[ROLE_AGENT]},
        {"operator", "NAME", "add a key for another operator", &names[ROLE_OPERATOR]},
        {0},
    };
    struct identity identities[KEY_ROLES];
    size_t count = 0;
    struct operands operands;
    struct error error;

    command_parse(command, flags, argc, argv, &operands);
    if (operands.count != 1 || !operands.words[0][0])
        return command_wrong_call(command, "give one folder for the keys");
    for (enum key_role role = 0; role < KEY_ROLES; role++) {
        if (names[role] && !parse_identity(role, names[role], &identities[count++], &error))
            return command_wrong_call(command, "--%s: %s", key_role_name(role), error.text);
    }
    return make_keys(operands.words[0], identities, count);
}

const struct command keygen_command = {
    .name = "keygen",
    .usage = "DIR [--tenant USER] [--agent HOST] [--operator NAME]",
    .summary = "Make the keys of a scheduler, its agents, tenants and operators",
    .details =
        "With no flag it starts DIR, with a key of each role; give DIR to --keys. It prints\n"
        "the files that it makes, and overwrites none. To revoke a key, remove its file\n"
        "from DIR/" KEY_ALLOWED_FOLDER " and send the scheduler SIGHUP.",
    .refuses_repeats = true,
    .run = run_keygen,
};
