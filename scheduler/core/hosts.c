#include "scheduler/core/hosts.h"

#include "model/topology/host_names.h"

#include <string.h>

/* Names are then the agents' own, and two that differ are two hosts. */
static bool find_or_add(struct fabric *fabric, const char *host, uint32_t *node,
                        struct error *error)
{
    *node = fabric_find(fabric, host);
    return (*node != FABRIC_NONE && fabric->nodes[*node].is_host) ||
           fabric_add_node(fabric, host, true, node, error);
}

/*
 * "g0.a.example" and "g0.b.example" cannot both be the fabric's "g0". A tenant's word does not
 * count against another's, or it could keep a host's agent out.
 */
static bool check_unclaimed(const struct fabric *fabric, const struct map *sessions,
                            const struct session *session, uint32_t node, struct error *error)
{
    const char *name = fabric->nodes[node].name;
    const struct session *other;

    if (strlen(session->host) <= strlen(name))
        return true;
    MAP_FOR_EACH(other, sessions) {
        if (other->node == node && other->peer.identity.role != ROLE_TENANT &&
            host_names_agree(other->host, name) && !host_names_agree(other->host, session->host))
            return error_set(error,
                             "the fabric's \"%s\" could be %s or %s; write names in full there, or "
                             "give the agents --host",
                             name, other->host, session->host);
    }
    return true;
}

uint32_t hosts_place(const struct scheduler_context *context, const struct map *sessions,
                     const struct session *session)
{
    struct error error;
    uint32_t node;

    if (context->sole_switch != FABRIC_NONE
            ? find_or_add(context->fabric, session->host, &node, &error)
            : fabric_find_host(context->fabric, session->host, &node, &error) &&
                  check_unclaimed(context->fabric, sessions, session, node, &error))
        return node;
    log_warning(context->log, "jobs on %s will not be paced: %s", session->host, error.text);
    return FABRIC_NONE;
}
