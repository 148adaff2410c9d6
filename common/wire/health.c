#include "common/wire/health.h"

enum health_state health_state_of(enum health_cause cause)
{
    if (cause >= HEALTH_NOT_LAUNCHED)
        return HEALTH_STALLED;
    return cause >= HEALTH_LATE_RANK ? HEALTH_STRAGGLER : HEALTH_OK;
}

bool health_blames_network(enum health_cause cause)
{
    return cause == HEALTH_SLOW_NIC || cause == HEALTH_SLOW_LINK || cause == HEALTH_DEAD_NIC ||
           cause == HEALTH_DEAD_LINK;
}

const char *health_state_code(enum health_state state)
{
    static const char *const codes[HEALTH_STATES] = {
        [HEALTH_OK] = "ok", [HEALTH_STRAGGLER] = "straggler", [HEALTH_STALLED] = "stalled"};

    return codes[state];
}

const char *health_cause_code(enum health_cause cause)
{
    static const char *const codes[HEALTH_CAUSES] = {
        [HEALTH_NO_CAUSE] = "",
        [HEALTH_IDLE] = "idle",
        [HEALTH_NEIGHBOUR] = "neighbour",
        [HEALTH_PACING] = "pacing",
        [HEALTH_LATE_RANK] = "late_rank",
        [HEALTH_SLOW_NIC] = "slow_nic",
        [HEALTH_SLOW_LINK] = "slow_link",
        [HEALTH_NOT_LAUNCHED] = "not_launched",
        [HEALTH_MISMATCH] = "mismatch",
        [HEALTH_STOPPED] = "stopped",
        [HEALTH_GONE] = "gone",
        [HEALTH_GPU_STUCK] = "gpu_stuck",
        [HEALTH_DEAD_NIC] = "dead_nic",
        [HEALTH_DEAD_LINK] = "dead_link",
        [HEALTH_UNEXPLAINED] = "unexplained",
    };

    return codes[cause];
}

const char *suspect_kind_code(enum suspect_kind kind)
{
    return kind == SUSPECT_HOST ? "host" : "link";
}
