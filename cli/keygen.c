/* `tactus keygen` */
#include "cli/command.h"
#include "cli/tenant_name.h"
#include "common/rpc/key_folder.h"

#include <stdio.h>
#include <stdlib.h>

static int make_keys(const char *path, const struct identity *identities, size_t count)
{
    struct key_folder folder = {.path = path};
    struct error error;

    if (!key_folder_write(&folder, identities, count, &error))
        return command_failed(&error);
    for (size_t i = 0; i < folder.file_count; i++)
        puts(folder.files[i]);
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
