#include "scheduler/admin/status_steering.h"

#include "common/base/text.h"
#include "common/base/units.h"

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

static struct text hop_text(uint64_t hop)
{
    char address[INET_ADDRSTRLEN];

    if (hop > UINT32_MAX)
        return text_format("the IPv6 address whose hash is %016" PRIx64, hop);
    return text_format(
        "%s", inet_ntop(AF_INET, &(struct in_addr){htonl((uint32_t)hop)}, address, sizeof address));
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
