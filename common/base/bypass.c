#include "common/base/bypass.h"

static const struct {
    const char *code;
    const char *sentence;
} reasons[BYPASS_REASONS] = {
    [BYPASS_NONE] = {"", ""},
    [BYPASS_NOT_INTERCEPTED] = {"not_intercepted", "sends without passing through the plugin"},
    [BYPASS_REGISTERED] = {"registered_buffers", "sends whole registered buffers"},
    [BYPASS_POLICY_GIVES_NO_ORDERS] = {"policy_gives_no_orders", "the policy gives no orders"},
    [BYPASS_POLICY_IGNORES_TRANSFERS] = {"policy_ignores_transfers",
                                         "the policy gives transfers no orders"},
    [BYPASS_NO_TRAFFIC] = {"no_traffic", "has sent nothing between hosts yet"},
    [BYPASS_UNCONTENDED] = {"uncontended", "shares no link"},
    [BYPASS_ECMP_PATHS_UNKNOWN] = {"ecmp_paths_unknown",
                                   "may meet other jobs on hashed paths, which are unknown"},
    [BYPASS_BACKGROUND_TRAFFIC] =
        {"background_traffic",
         "shares a link with outside traffic, which would take what it gave up"},
    [BYPASS_LINK_DOWN] = {"link_down", "may cross a link that is down, so its paths are unknown"},
    [BYPASS_CAPACITY_PROBE] = {"capacity_probe",
                               "shares a link that was slow, to see whether it has healed"},
    [BYPASS_CAPACITY_UNCONFIRMED] = {"capacity_unconfirmed",
                                     "shares a link that has not been seen to hold jobs back"},
    [BYPASS_MEASURED_HARM] =
        {"measured_harm", "is in a group that did better without orders; it will be tried again"},
    [BYPASS_EXPECTED_HARM] = {"expected_harm",
                              "is in a group that is expected to do better without orders for now"},
    [BYPASS_CONTENDERS_UNPREDICTABLE] = {"contenders_unpredictable",
                                         "contends with jobs that meet too much unknown traffic"},
    [BYPASS_PARTLY_COVERED] = {"partly_covered", "only partly covered"},
    [BYPASS_CONTENDER_PARTLY_COVERED] = {"contender_partly_covered",
                                         "contends with a job that is only partly covered"},
    [BYPASS_OUT_OF_MEMORY] = {"out_of_memory", "the scheduler is out of memory"},
    [BYPASS_OBSERVE_MODE] = {"observe_mode", "is only observed"},
    [BYPASS_SHADOW_MODE] = {"shadow_mode", "is in the shadow mode, while other jobs are active"},
    [BYPASS_LIMITED] = {"limited", "has an operator's limit"},
    [BYPASS_HOST_RELEASED] = {"host_released", "has been released by its host"},
    [BYPASS_HOST_NOT_IN_FABRIC] = {"host_not_in_fabric", "has a host that is not in the fabric"},
    [BYPASS_NO_ROUTE] = {"no_route", "has no route of known capacity"},
    [BYPASS_NIC_UNNAMED] = {"nic_unnamed", "has a transport that does not name its NICs"},
    [BYPASS_NIC_NOT_IN_FABRIC] = {"nic_not_in_fabric", "sends from a NIC that the fabric lacks"},
    [BYPASS_TOO_MANY_NICS] = {"too_many_nics", "has more NICs than its host has links"},
    [BYPASS_NIC_LINK_UNKNOWN] = {"nic_link_unknown", "sends from a NIC whose link is unknown"},
    [BYPASS_RAIL_UNKNOWN] = {"rail_unknown", "sends from a NIC whose rail is unknown"},
    [BYPASS_LINK_SPEED_UNKNOWN] = {"link_speed_unknown", "uses a link whose speed is unknown"},
    [BYPASS_PEER_NOT_IN_FABRIC] = {"peer_not_in_fabric", "has a peer that is not in the fabric"},
    [BYPASS_NEEDS_FABRIC_FILE] = {"needs_fabric_file",
                                  "a cluster of this size needs a fabric file"},
    [BYPASS_TRANSFER_STALLED] = {"transfer_stalled", "has a transfer that is not moving"},
};

const char *bypass_code(enum bypass_reason reason)
{
    return reasons[reason].code;
}

const char *bypass_sentence(enum bypass_reason reason)
{
    return reasons[reason].sentence;
}
