/*
 * Why a job, a collective or a transfer is not paced. Code compares the enum. A sentence is made
 * only where it is printed, and JSON carries the stable code beside it.
 *
 * To add a reason, add its value here and its row to the table in bypass.c.
 */
#pragma once

enum bypass_reason {
    BYPASS_NONE, /* it is paced */

    /* Found by the plugin, for one collective. These two numbers are in pages and messages. */
    BYPASS_NOT_INTERCEPTED, /* its sends do not pass through the plugin's `isend` */
    BYPASS_REGISTERED,      /* they are whole registered buffers */

    /* Found by the engine: */
    BYPASS_POLICY_GIVES_NO_ORDERS,
    BYPASS_POLICY_IGNORES_TRANSFERS,
    BYPASS_NO_TRAFFIC,
    BYPASS_UNCONTENDED,
    BYPASS_ECMP_PATHS_UNKNOWN,
    BYPASS_BACKGROUND_TRAFFIC,
    BYPASS_LINK_DOWN,
    BYPASS_CAPACITY_PROBE,
    BYPASS_CAPACITY_UNCONFIRMED,
    BYPASS_MEASURED_HARM,
    BYPASS_EXPECTED_HARM,
    BYPASS_CONTENDERS_UNPREDICTABLE,
    BYPASS_PARTLY_COVERED,
    BYPASS_CONTENDER_PARTLY_COVERED,
    BYPASS_OUT_OF_MEMORY,

    /* Found by the scheduler. Its status adds the hosts and NICs at fault to their sentences. */
    BYPASS_OBSERVE_MODE,
    BYPASS_SHADOW_MODE,
    BYPASS_LIMITED,
    BYPASS_HOST_RELEASED,
    BYPASS_HOST_NOT_IN_FABRIC,
    BYPASS_NO_ROUTE,
    BYPASS_NIC_UNNAMED,
    BYPASS_NIC_NOT_IN_FABRIC,
    BYPASS_TOO_MANY_NICS,
    BYPASS_NIC_LINK_UNKNOWN,
    BYPASS_RAIL_UNKNOWN,
    BYPASS_LINK_SPEED_UNKNOWN,
    BYPASS_PEER_NOT_IN_FABRIC,
    BYPASS_NEEDS_FABRIC_FILE,
    BYPASS_TRANSFER_STALLED,

    BYPASS_REASONS,
};

/* Such as "uncontended". Users parse these, so none may change. Empty for BYPASS_NONE. */
const char *bypass_code(enum bypass_reason reason);

/* Such as "shares no link", to follow the job's name. Empty for BYPASS_NONE. */
const char *bypass_sentence(enum bypass_reason reason);
