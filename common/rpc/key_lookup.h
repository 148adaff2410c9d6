/*
 * Which key `--keys` or TACTUS_KEYS means: the file that it names or, in a folder, the one that
 * suits whoever asks.
 */
#pragma once

#include "common/rpc/key.h"

/* TACTUS_KEYS, or NULL where that is unset or empty. */
const char *key_path_from_environment(void);

bool key_for_agent(struct key *key, const char *path, const char *host, struct error *error);

/* A tenant's, for a job that is its own agent. */
bool key_for_job(struct key *key, const char *path, struct error *error);

/* The most privileged key that this user can read. */
bool key_for_command(struct key *key, const char *path, struct error *error);
