/* A CURVE key, and the files that hold it (docs/security.md). */
#pragma once

#include "common/base/error.h"
#include "common/rpc/identity.h"

#include <stdint.h>

/* Rises only for a change that an older reader could not ignore. */
#define KEY_FILE_VERSION 1

#define KEY_BYTES 32

/* In a folder of keys: the scheduler's own, and the folder of those that it allows. */
#define KEY_OF_SCHEDULER "scheduler.key"
#define KEY_ALLOWED_FOLDER "allowed"

struct key {
    struct identity identity;
    uint8_t public_key[KEY_BYTES];
    uint8_t secret_key[KEY_BYTES];
    uint8_t scheduler_key[KEY_BYTES]; /* the public key of the only scheduler that it talks to */
};

enum key_part {
    KEY_PUBLIC, /* a .pub file: the identity and the public key */
    KEY_SECRET, /* a .key file: everything */
};

/* A name must be fit for a file's name. */
bool key_check_name(const char *name, struct error *error);

/* `scheduler` is NULL for the scheduler's own. */
bool key_generate(struct key *key, const struct identity *identity, const struct key *scheduler,
                  struct error *error);

/* Fails, and leaves it as it is, where there is a file already. */
bool key_write(const struct key *key, enum key_part part, const char *path, struct error *error);

/* Refuses a secret that every user can read, and any key that every user can write. */
bool key_read(struct key *key, enum key_part part, const char *path, struct error *error);
