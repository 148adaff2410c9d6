/* A scheduler's folder of keys: its own, and the list of those that it allows. One thread. */
#pragma once

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/rpc/key.h"

struct keyring {
    const char *folder;
    struct log *log; /* or NULL */
    struct key own;
    struct map allowed; /* of struct key, by the public key */
};

/* Reads only the scheduler's own key. */
bool keyring_read_own(struct key *key, const char *folder, struct error *error);

/*
 * Any file of the list that cannot be read is an error. The folder and log must outlive the
 * keyring, which needs keyring_close() whether or not this succeeds.
 */
bool keyring_open(struct keyring *keyring, const char *folder, struct log *log,
                  struct error *error);
void keyring_close(struct keyring *keyring);

/* Reads the list again. A bad file is logged and left out: it must not hold up a revocation. */
void keyring_reload(struct keyring *keyring);

/* NULL where the key is not allowed. Valid until the next reload. */
const struct identity *keyring_find(const struct keyring *keyring,
                                    const uint8_t public_key[KEY_BYTES]);
