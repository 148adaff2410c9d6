#include "scheduler/core/bypass_cause.h"

#include <inttypes.h>

bool bypass_cause_set(struct bypass_cause *cause, enum bypass_reason reason, const char *host)
{
    cause->reason = reason;
    name_copy(cause->host, host);
    return false;
}

struct text bypass_cause_sentence(const struct bypass_cause *cause)
{
    switch (cause->reason) {
    case BYPASS_PARTLY_COVERED:
        return text_format("is only partly covered: %" PRIu32 " of %" PRIu32 " ranks report",
                           cause->count, cause->rank_count);
    case BYPASS_HOST_RELEASED:
        return text_format("its host %s has released it", cause->host);
    case BYPASS_HOST_NOT_IN_FABRIC:
        return text_format(
            "its host %s is not in the fabric; add it, or give `tactus agent --host` its "
            "name there",
            cause->host);
    case BYPASS_LINK_SPEED_UNKNOWN:
        return text_format("the speed of the link of %s is unknown", cause->host);
    case BYPASS_PEER_NOT_IN_FABRIC:
        return text_format("its peer %s is not a host of the fabric: %s", cause->host,
                           cause->error.text);
    case BYPASS_NOT_INTERCEPTED:
        return text_format(
            "its sends on %s do not pass through the plugin; `tactus doctor` there says why",
            cause->host);
    case BYPASS_REGISTERED:
        return text_format("it sends whole registered buffers, which cannot be paced; run it with "
                           "NCCL_GRAPH_REGISTER=0 and NCCL_LOCAL_REGISTER=0");
    case BYPASS_NIC_UNNAMED:
        return text_format("its transport does not name the NICs of %s; use another", cause->host);
    case BYPASS_NIC_NOT_IN_FABRIC:
        return text_format(
            "it sends from %s, which is not one of the NICs that the fabric names for %s; "
            "add it there, or keep NCCL off it with NCCL_IB_HCA",
            cause->nic, cause->host);
    case BYPASS_TOO_MANY_NICS:
        return text_format(
            "the fabric gives %s %" PRIu32
            " link%s, and NCCL has more NICs there; describe them with the scheduler's "
            "--nics and --rails, or list those for training with `tactus agent --nics`",
            cause->host, cause->count, cause->count == 1 ? "" : "s");
    case BYPASS_NIC_LINK_UNKNOWN:
        return text_format(
            "cannot tell which link of %s is %s; correct the scheduler's --nics, or list "
            "a NIC for each link with `tactus agent --nics`",
            cause->host, cause->nic);
    case BYPASS_RAIL_UNKNOWN:
        return text_format(
            "%s and %s have unlike NICs, so it is not known which rail %s is on; list a "
            "NIC for each link with `tactus agent --nics`",
            cause->host, cause->peer, cause->nic);
    case BYPASS_NO_ROUTE:
        return text_format("%s", cause->error.text);
    default:
        return text_format("%s", bypass_sentence(cause->reason));
    }
}
