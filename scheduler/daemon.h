/* The scheduler's event loop: one socket, one thread. */
#pragma once

#include "scheduler/inputs.h"
#include "scheduler/scheduler.h"

struct daemon_options {
    const char *endpoint;
    const char *keys_folder; /* or NULL: peers are then told apart by their local user */
    bool is_insecure;        /* without keys, trust every peer */
    const char *record_path; /* or NULL */
    uint64_t record_bytes;
    const char *http_address;       /* or NULL */
    const char *metrics_token_path; /* or NULL */
    size_t max_metrics_jobs;
    /* The daemon supplies the fabric, the key, the sending and the helper threads. */
    struct scheduler_options scheduler;
};

/*
 * Serves until `signal_fd`, a signalfd, gives any signal but SIGHUP, which reloads the inputs and
 * the keys. The log must outlive the call, as a recorder that is stuck on its disk does.
 */
bool daemon_run(const struct daemon_options *options, struct inputs *inputs, int signal_fd,
                struct error *error);
