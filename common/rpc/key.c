#include "common/rpc/key.h"

#include "common/input/document.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.:@_-"

_Static_assert(KEY_BYTES == crypto_box_PUBLICKEYBYTES, "CURVE is crypto_box");

bool key_check_name(const char *name, struct error *error)
{
    return (name_is_valid(name) && name[strspn(name, NAME_CHARACTERS)] == '\0') ||
           error_set(error, "a key's name is 1 to %d letters, digits and any of .:@_-",
                     NAME_BYTES - 1);
}

static bool start_sodium(struct error *error)
{
    return sodium_init() >= 0 || error_set(error, "libsodium cannot start");
}

bool key_generate(struct key *key, const struct identity *identity, const struct key *scheduler,
                  struct error *error)
{
    if (!start_sodium(error))
        return false;
    key->identity = *identity;
    crypto_box_keypair(key->public_key, key->secret_key);
    memcpy(key->scheduler_key, (scheduler ? scheduler : key)->public_key, KEY_BYTES);
    return true;
}

static bool write_bytes(int fd, const char *field, const uint8_t bytes[KEY_BYTES])
{
    char hex[2 * KEY_BYTES + 1];

    return dprintf(fd, "%s: \"%s\"\n", field, sodium_bin2hex(hex, sizeof hex, bytes, KEY_BYTES)) >
           0;
}

static bool write_fields(int fd, const struct key *key, enum key_part part)
{
    const struct identity *identity = &key->identity;

    return dprintf(fd, "tactus_key: %d\nrole: %s\n", KEY_FILE_VERSION,
                   key_role_name(identity->role)) > 0 &&
           (!identity->name[0] || dprintf(fd, "name: \"%s\"\n", identity->name) > 0) &&
           write_bytes(fd, "public", key->public_key) &&
           (part == KEY_PUBLIC || (write_bytes(fd, "secret", key->secret_key) &&
                                   write_bytes(fd, "scheduler", key->scheduler_key)));
}

bool key_write(const struct key *key, enum key_part part, const char *path, struct error *error)
{
    const int fd =
        open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, part == KEY_SECRET ? 0600 : 0644);

    if (fd < 0 && errno == EEXIST)
        return error_set(error, "%s is there already, and a key is never overwritten", path);

    const bool is_written = fd >= 0 && write_fields(fd, key, part) && fsync(fd) == 0;

    if (!is_written)
        error_format(error, "%s: cannot write: %s", path, strerror(errno));
    if (!is_written && fd >= 0)
        unlink(path);
    if (fd >= 0)
        close(fd);
    return is_written;
}

/* The text may be a secret, so the error does not repeat it. */
static bool parse_bytes(const struct node *node, uint8_t bytes[KEY_BYTES], struct error *error)
{
    size_t count = 0;

    return (sodium_hex2bin(bytes, KEY_BYTES, node->text, strlen(node->text), NULL, &count, NULL) ==
                0 &&
            count == KEY_BYTES) ||
           node_fail(node, error, "a key is %d hexadecimal digits", 2 * KEY_BYTES);
}

static bool parse_identity(const struct node *root, struct identity *identity, struct error *error)
{
    const struct node *role = node_get(root, "role");
    const struct node *name = node_get(root, "name");

    identity->role = ROLE_SCHEDULER;
    while (identity->role < KEY_ROLES && strcmp(role->text, key_role_name(identity->role)) != 0)
        identity->role++;
    if (identity->role == KEY_ROLES)
        return node_fail(role, error, "a role is scheduler, agent, tenant or operator");
    if (!name)
        return identity->role != ROLE_TENANT ||
               node_fail(role, error, "a tenant's key must have a name");
    name_copy(identity->name, name->text);
    return key_check_name(name->text, error) || node_wrap(name, error);
}

static bool parse_secret(const struct node *root, struct key *key, struct error *error)
{
    const struct node *secret = node_get(root, "secret");
    uint8_t derived[KEY_BYTES];

    if (!parse_bytes(secret, key->secret_key, error) ||
        !parse_bytes(node_get(root, "scheduler"), key->scheduler_key, error) ||
        !start_sodium(error))
        return false;
    return (crypto_scalarmult_base(derived, key->secret_key) == 0 &&
            memcmp(derived, key->public_key, KEY_BYTES) == 0) ||
           node_fail(secret, error, "the secret and the public key are not a pair");
}

static bool check_form(const struct node *root, enum key_part part, struct error *error)
{
    const struct node *version = root->type == NODE_MAPPING ? node_get(root, "tactus_key") : NULL;
    uint32_t number;

    if (!version)
        return node_fail(root, error, "this is not a key from `tactus keygen`");
    if (!node_count(version, 1, UINT32_MAX, &number, error))
        return false;
    if (number > KEY_FILE_VERSION)
        return node_fail(version, error, "the key is of version %u, and this Tactus reads %d",
                         number, KEY_FILE_VERSION);
    if (part == KEY_PUBLIC)
        return node_get(root, "secret")
                   ? node_fail(root, error, "this is a secret key; the .pub file belongs here")
                   : node_check_keys(root, "tactus_key, role, public", "name", error);
    return node_get(root, "secret")
               ? node_check_keys(root, "tactus_key, role, public, secret, scheduler", "name", error)
               : node_fail(root, error, "this holds no secret; give the .key file");
}

static bool parse(const struct node *root, enum key_part part, struct key *key, struct error *error)
{
    return check_form(root, part, error) && parse_identity(root, &key->identity, error) &&
           parse_bytes(node_get(root, "public"), key->public_key, error) &&
           (part == KEY_PUBLIC || parse_secret(root, key, error));
}

static bool check_mode(const char *path, enum key_part part, struct error *error)
{
    struct stat file;

    /* A pipe has no users but those that it was handed to. */
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return true;
    if (part == KEY_SECRET && (file.st_mode & S_IROTH))
        return error_set(error, "%s: every user can read this secret key; `chmod 600` it", path);
    return !(file.st_mode & S_IWOTH) ||
           error_set(error, "%s: every user can put another key in this file; `chmod o-w` it",
                     path);
}

bool key_read(struct key *key, enum key_part part, const char *path, struct error *error)
{
    struct document document = {0};
    struct source source;

    *key = (struct key){0};
    if (!source_open(&source, path, error))
        return false;

    const bool is_read = document_read(&document, &source, error) &&
                         parse(document.root, part, key, error) && check_mode(path, part, error);

    document_clear(&document);
    source_close(&source);
    return is_read;
}
