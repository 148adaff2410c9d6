#include "scheduler/core/bypass_cause.h"

#include <inttypes.h>

bool bypass_cause_set(struct bypass_cause *cause, enum bypass_reason reason, const char *host)
{
    cause->reason = reason;
    name_copy(cause->host, host);
    return false;
}

/* False for a reason that is not about the sends or the NICs of a host. */
static bool describe_sends(const struct bypass_cause *cause, struct error *text)
{
    switch (cause->reason) {
    case BYPASS_NOT_INTERCEPTED:
        error_format(
            text, "its sends on %s do not pass through the plugin; `tactus doctor` there says why",
            cause->host);
        return true;
    case BYPASS_REGISTERED:
        error_format(text, "it sends whole registered buffers, which cannot be paced; run it with "
                           "NCCL_GRAPH_REGISTER=0 and NCCL_LOCAL_REGISTER=0");
        return true;
    case BYPASS_NIC_UNNAMED:
        error_format(text, "its transport does not name the NICs of %s; use another", cause->host);
        return true;
    case BYPASS_NIC_NOT_IN_FABRIC:
        error_format(text,
                     "it sends from %s, which is not one of the NICs that the fabric names for %s; "
                     "add it there, or keep NCCL off it with NCCL_IB_HCA",
                     cause->nic, cause->host);
        return true;
    case BYPASS_TOO_MANY_NICS:
        error_format(text,
                     "the fabric gives %s %" PRIu32
                     " link%s, and NCCL has more NICs there; describe them with the scheduler's "
                     "--nics and --rails, or list those for training with `tactus agent --nics`",
                     cause->host, cause->count, cause->count == 1 ? "" : "s");
        return true;
    case BYPASS_NIC_LINK_UNKNOWN:
        error_format(text,
                     "cannot tell which link of %s is %s; correct the scheduler's --nics, or list "
                     "a NIC for each link with `tactus agent --nics`",
                     cause->host, cause->nic);
        return true;
    case BYPASS_RAIL_UNKNOWN:
        error_format(text,
                     "%s and %s have unlike NICs, so it is not known which rail %s is on; list a "
                     "NIC for each link with `tactus agent --nics`",
                     cause->host, cause->peer, cause->nic);
        return true;
    default:
        return false;
    }
}

struct error bypass_cause_sentence(const struct bypass_cause *cause)
{
    struct error text;

    switch (cause->reason) {
    case BYPASS_PARTLY_COVERED:
        error_format(&text, "is only partly covered: %" PRIu32 " of %" PRIu32 " ranks report",
                     cause->count, cause->rank_count);
        break;
    case BYPASS_HOST_RELEASED:
        error_format(&text, "its host %s has released it", cause->host);
        break;
    case BYPASS_HOST_NOT_IN_FABRIC:
        error_format(&text,
                     "its host %s is not in the fabric; add it, or give `tactus agent --host` its "
                     "name there",
                     cause->host);
        break;
    case BYPASS_LINK_SPEED_UNKNOWN:
        error_format(&text, "the speed of the link of %s is unknown", cause->host);
        break;
    case BYPASS_PEER_NOT_IN_FABRIC:
        error_format(&text, "its peer %s is not a host of the fabric: %s", cause->host,
                     cause->error.text);
        break;
    case BYPASS_NO_ROUTE:
        return cause->error;
    default:
        if (!describe_sends(cause, &text))
            error_format(&text, "%s", bypass_sentence(cause->reason));
    }
    return text;
}
