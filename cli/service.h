/* What the two daemons, and the commands that talk to one, share. */
#pragma once

#include "cli/command.h"

/*
 * Readies this process to be a daemon. Returns a descriptor that becomes readable at SIGINT or
 * SIGTERM, and at SIGHUP if it `reloads`; or -1. Call it before any thread starts.
 */
int service_prepare(bool reloads, struct error *error);

/* An entry for a table of flags. */
/* clang-format off */
#define SCHEDULER_FLAG(endpoint) \
    {"scheduler", "ENDPOINT", "such as tcp://127.0.0.1:7400 (default $TACTUS_SCHEDULER)", &(endpoint)}
#define KEYS_FLAG(keys) \
    {"keys", "DIR", "from `tactus keygen`, or one key's file (default $TACTUS_KEYS)", &(keys)}
/* clang-format on */

/* The flag's value or else the variable's. Exits, as for a usage error, where there is neither. */
const char *service_scheduler(const struct command *command, const char *flag_value);

/* The same, and it must be one endpoint. */
const char *service_endpoint(const struct command *command, const char *flag_value);
