/* What sends probes for a discovery: sockets in the daemon, and a model in the simulator. */
#pragma once

#include "common/base/five_tuple.h"

#include <stdbool.h>

/* Probes that may be under way at once. Each has a slot, by which its answer is known. */
#define PROBE_SLOTS 32

/* In place of a switch, where the destination itself has answered. */
#define HOP_DESTINATION UINT64_MAX

/* One packet, with a TTL that runs out on the way. */
struct probe {
    struct flow_ends ends;
    uint16_t port;
    uint8_t ttl;
};

struct prober {
    /* False where it cannot be sent, as when the port is taken. */
    bool (*send)(struct prober *prober, uint32_t slot, const struct probe *probe);
    /* The slot's probe has been answered or given up. No further answer may come for it. */
    void (*end)(struct prober *prober, uint32_t slot);
};
