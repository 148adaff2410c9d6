#include "scheduler/admin/status_steering.h"

#include "common/base/units.h"
#include "scheduler/core/connections.h"

#include <arpa/inet.h>
#include <inttypes.h>

static bool is_probed(const struct cluster_job *job)
{
    const struct cluster_member *member;

    LIST_FOREACH(member, &job->members, in_job) {
        if (member->session && member->session->steering != HOST_DOES_NOT_STEER &&
            !member->session->is_released)
            return true;
    }
    return false;
}

void status_steering_describe_job(const struct scheduler_context *context,
                                  const struct cluster_job *job, struct status_steering *status)
{
    if (!job->handle || !engine_steering(context->engine) || !is_probed(job))
        return;
    steering_describe_job(engine_steering_job(job->handle), status);
    if (status->state == STEERING_UNSUPPORTED && !fabric_has_several_paths(context->fabric))
        status->state = STEERING_NOT_NEEDED;
}

struct hop_text {
    char text[32];
};

/* Only a hash is kept of an IPv6 address. */
static struct hop_text hop_text(uint64_t hop)
{
    struct hop_text address;

    if (hop > UINT32_MAX)
        snprintf(address.text, sizeof address.text, "IPv6#%016" PRIx64, hop);
    else
        inet_ntop(AF_INET, &(struct in_addr){htonl((uint32_t)hop)}, address.text,
                  sizeof address.text);
    return address;
}

bool status_steering_add_paths(const struct scheduler_context *context,
                               const struct cluster_job *job, msgpack_zone *zone,
                               struct status *status)
{
    const struct steering *steering = engine_steering(context->engine);

    if (!steering || !job->handle)
        return true;

    const struct steering_job *steered = engine_steering_job(job->handle);
    const size_t count = steering_list_paths(steering, steered, NULL, 0);
    struct subflow_path *found = msgpack_zone_malloc(zone, (count + 1) * sizeof *found);
    struct hop_text *hops = msgpack_zone_malloc(zone, (count + 1) * sizeof *hops);
    struct status_path *paths =
        msgpack_zone_malloc(zone, (status->path_count + count + 1) * sizeof *paths);

    if (!found || !hops || !paths)
        return false;
    for (size_t i = 0; i < status->path_count; i++)
        paths[i] = status->paths[i];
    status->paths = paths;
    steering_list_paths(steering, steered, found, count);
    for (size_t i = 0; i < count; i++) {
        hops[i] = hop_text(found[i].first_hop);
        paths[status->path_count++] =
            (struct status_path){.tenant = job->key.tenant,
                                 .host = connections_session(found[i].owner)->host,
                                 .to_leaf = context->fabric->nodes[found[i].to_leaf].name,
                                 .port = found[i].port,
                                 .via = found[i].first_hop != 0 ? hops[i].text : "",
                                 .is_moving = found[i].is_moving};
    }
    return true;
}

bool status_steering_next_fault(const struct scheduler_context *context, size_t *cursor,
                                struct error *fault)
{
    const struct steering *steering = engine_steering(context->engine);
    struct slow_link link;

    if (!steering || !steering_next_slow_link(steering, cursor, context->now_ns, &link))
        return false;
    error_format(fault,
                 "connections from %s are slow on a link of the switch at %.64s, which gave them "
                 "%s of its %s; steering avoids it",
                 context->fabric->nodes[link.leaf].name, hop_text(link.hop).text,
                 units_rate(link.capacity_bps).text, units_rate(link.nominal_bps).text);
    return true;
}
