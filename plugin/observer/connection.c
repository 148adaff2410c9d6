#include "plugin/observer/connection.h"

#include "common/base/random.h"
#include "plugin/observer/nics.h"

/* The rest of the table stays empty, which keeps searches short. */
#define MAX_COUNT (CONNECTIONS * 7 / 8)

/* One wide all-to-all could fill it, and leave no room for rings and trees. */
#define MAX_COUNT_FOR_P2P (CONNECTIONS / 2)

uint16_t connections_find(struct connections *connections, const struct nccl_proxy_op_event *op,
                          bool is_p2p)
{
    const uint32_t peer = (uint32_t)op->peer;

    for (uint64_t probe = random_mix(peer, op->channel);; probe++) {
        const uint16_t index = probe % CONNECTIONS;
        struct connection *entry = &connections->entries[index];

        if (index == CONNECTION_NONE)
            continue;
        if (!entry->is_used) {
            if (connections->count >= (is_p2p ? MAX_COUNT_FOR_P2P : MAX_COUNT))
                return CONNECTION_NONE;

            /* NCCL connects before it starts an op. */
            const uint64_t nics = nics_of_all_senders();

            *entry = (struct connection){nics,   NULL, peer,      op->channel, 0,
                                         is_p2p, true, nics != 0, false,       0};
            connections->count++;
        }
        if (entry->peer == peer && entry->channel == op->channel && entry->is_p2p == is_p2p)
            return index;
    }
}
