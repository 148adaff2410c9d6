/* The scheduler's event loop: one socket, one thread. */
#pragma once

#include "common/rpc/keyring.h"
#include "scheduler/inputs.h"
#include "scheduler/scheduler.h"

/*
 * Serves until `signal_fd`, a signalfd, gives any signal but SIGHUP, which reloads the inputs and
 * the keyring, which may be NULL. The options' `fabric`, `key`, `send` and `context` are ignored.
 * With no keyring it goes by each peer's user, unless it `is_insecure` and trusts them all.
 */
bool daemon_run(const char *endpoint, struct keyring *keyring, bool is_insecure,
                const struct scheduler_options *options, struct inputs *inputs, int signal_fd,
                struct error *error);
