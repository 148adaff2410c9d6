/* What to scrape, and what the operator says of its ports (docs/monitoring.md). */
#pragma once

#include "model/topology/fabric.h"

struct scrape_config_port {
    char name[NAME_BYTES];
    uint32_t link; /* that leaves from it */
};

struct scrape_target {
    char *url;
    char *ca_path; /* the only authorities that HTTPS trusts; NULL for the system's */
    uint32_t node; /* whose ports it shows; FABRIC_NONE where the series must say */
    struct scrape_config_port *ports;
    size_t port_count;
};

/* A zeroed config is empty. Its numbers are those of the fabric that it was read against. */
struct scrape_config {
    int64_t interval_ns;
    int64_t timeout_ns;
    struct scrape_target *targets;
    size_t target_count;
};

/* `source` is a URL or the path of a file. Call scrape_config_clear() whether or not it succeeds.
 */
bool scrape_config_load(struct scrape_config *config, const char *source,
                        const struct fabric *fabric, struct error *error);
void scrape_config_clear(struct scrape_config *config);

/* For messages: its URL without the password or query, either of which may be a secret. */
struct error scrape_target_name(const struct scrape_target *target, const struct fabric *fabric);
