/* The NCCL_IB_ variables that the verbs transport obeys. */
#pragma once

#include "plugin/transport/host/address.h"
#include "plugin/transport/host/retry.h"

/* NCCL_IB_GID_INDEX, NCCL_IB_ROCE_VERSION_NUM, NCCL_IB_ADDR_FAMILY and NCCL_IB_ADDR_RANGE. */
struct gid_settings {
    long index; /* negative to search by the rest */
    long roce_version;
    int family;
    bool has_range;
    union address range;
    union address range_mask;
};

/* Each member is named after its variable. */
struct verbs_settings {
    uint8_t timeout;
    uint8_t retry_count;
    uint16_t partition_index;
    /* Each is NCCL_UNSET, or overrides the communicator's traffic class. */
    int traffic_class;
    int service_level;
    int offer_traffic_class;
    bool relaxes_ordering;
    bool flushes;
    bool uses_ece;
    bool retries_every_error; /* of a change of state, and not only a timeout */
    struct retry_policy state_retries;
    struct retry_policy dial_retries;
    struct gid_settings gid;
};

/* Warns of a bad value, and uses the default in its place. */
struct verbs_settings verbs_settings_read(void);
