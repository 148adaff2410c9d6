/* What to scrape, and what the operator says of its ports (docs/telemetry.md). */
#pragma once

#include "model/topology/fabric.h"

struct plan_port {
    char name[NAME_BYTES];
    uint32_t link; /* that leaves from it */
};

struct plan_target {
    char *url;
    char *ca_path; /* the only authorities that HTTPS trusts; NULL for the system's */
    uint32_t node; /* whose ports it shows; FABRIC_NONE where the series must say */
    struct plan_port *ports;
    size_t port_count;
};

/* A zeroed plan is empty. Its numbers are those of the fabric that it was read against. */
struct plan {
    int64_t interval_ns;
    int64_t timeout_ns;
    struct plan_target *targets;
    size_t target_count;
};

/* `source` is a URL or the path of a file. Call plan_clear() whether or not it succeeds. */
bool plan_load(struct plan *plan, const char *source, const struct fabric *fabric,
               struct error *error);
void plan_clear(struct plan *plan);

/* For messages: its URL without the password or query, either of which may be a secret. */
struct error plan_target_name(const struct plan_target *target, const struct fabric *fabric);
