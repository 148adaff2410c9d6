/*
 * The control plane's benchmark, which scripts/bench/scheduler runs. Any failure ends the program.
 */
#pragma once

#include "common/json/json.h"
#include "common/rpc/channel.h"
#include "testbed/child.h"

#define TACTUS TACTUS_BUILD_DIR "/bin/tactus"

/* server.c */

struct endpoint {
    char text[64];
};

_Noreturn void die(const char *text);

/* On loopback, at a port that is free. */
struct endpoint free_endpoint(void);

/* The baseline: echoes each message, with a scheduler's socket options. Never returns. */
_Noreturn void serve_echo(const char *endpoint);

/* Starts a scheduler on a leaf-spine fabric with one spine, or an echo where `leaves` is 0. */
struct program start_server(const char *endpoint, unsigned leaves, unsigned hosts_per_leaf);
void stop_server(struct program *server);

double cpu_seconds(pid_t pid);
double peak_memory_bytes(pid_t pid);

/* Sorts the values. */
double median(double *values, size_t count);

/* crowd.c */

enum placement {
    PLACEMENT_PAIRED,    /* four jobs share each pair of uplinks */
    PLACEMENT_SCATTERED, /* every job crosses eight leaves, and all form one group */
    PLACEMENT_PACKED,    /* no job leaves its leaf */
};

void measure_crowd(unsigned host_count, enum placement placement, const char *key,
                   struct json *json);

/* latency.c */

void measure_latency(struct json *json);
