#include "plugin/transport/verbs/settings.h"

#include "common/base/units.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/net.h"
#include "plugin/nccl/settings.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* NCCL's defaults: an acknowledgement is awaited for 4.096 us times 2^20, and asked for 7 times. */
#define DEFAULT_TIMEOUT 20
#define DEFAULT_RETRY_COUNT 7

/* The version that routers forward. */
#define DEFAULT_ROCE_VERSION 2

static bool parse_range(const char *text, struct gid_settings *settings)
{
    const bool is_v4 = settings->family == AF_INET;
    void *range = is_v4 ? (void *)&settings->range.v4.sin_addr : &settings->range.v6.sin6_addr;
    uint8_t *mask = is_v4 ? (uint8_t *)&settings->range_mask.v4.sin_addr
                          : settings->range_mask.v6.sin6_addr.s6_addr;
    const char *slash = strchr(text, '/');
    char prefix[INET6_ADDRSTRLEN];
    struct error error;
    uint64_t bits;

    if (!slash || !units_parse_count(slash + 1, 0, is_v4 ? 32 : 128, &bits, &error))
        return false;
    snprintf(prefix, sizeof prefix, "%.*s", (int)(slash - text), text);
    settings->range.any.sa_family = (sa_family_t)settings->family;
    for (uint64_t bit = 0; bit < bits; bit++)
        mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return inet_pton(settings->family, prefix, range) == 1;
}

static struct gid_settings read_gid_settings(void)
{
    const char *range = setting_text("NCCL_IB_ADDR_RANGE");
    struct gid_settings settings = {
        .index = setting_number("NCCL_IB_GID_INDEX", -1),
        .roce_version = setting_number("NCCL_IB_ROCE_VERSION_NUM", DEFAULT_ROCE_VERSION),
        .family = address_family_setting("NCCL_IB_ADDR_FAMILY", AF_INET),
        .range.v6 = {0},
        .range_mask.v6 = {0},
    };

    settings.has_range = range && parse_range(range, &settings);
    if (range && !settings.has_range) {
        logger_warn("ignoring NCCL_IB_ADDR_RANGE: \"%s\" is not ADDRESS/BITS in the family of "
                    "NCCL_IB_ADDR_FAMILY",
                    range);
    }
    return settings;
}

static int bounded_setting(const char *name, int max, int otherwise)
{
    const long number = setting_number(name, otherwise);

    if (number == otherwise || (number >= 0 && number <= max))
        return (int)number;
    logger_warn("ignoring %s: %ld is not between 0 and %d", name, number, max);
    return otherwise;
}

struct verbs_settings verbs_settings_read(void)
{
    return (struct verbs_settings){
        .timeout = (uint8_t)bounded_setting("NCCL_IB_TIMEOUT", 31, DEFAULT_TIMEOUT),
        .retry_count = (uint8_t)bounded_setting("NCCL_IB_RETRY_CNT", 7, DEFAULT_RETRY_COUNT),
        .partition_index = (uint16_t)bounded_setting("NCCL_IB_PKEY", UINT16_MAX, 0),
        .traffic_class = bounded_setting("NCCL_IB_TC", UINT8_MAX, NCCL_UNSET),
        .service_level = bounded_setting("NCCL_IB_SL", 15, NCCL_UNSET),
        .offer_traffic_class = bounded_setting("NCCL_IB_FIFO_TC", UINT8_MAX, NCCL_UNSET),
        .relaxes_ordering = setting_number("NCCL_IB_PCI_RELAXED_ORDERING", 1) != 0,
        .flushes = setting_number("NCCL_GDR_FLUSH_DISABLE", 0) == 0,
        .uses_ece = setting_number("NCCL_IB_ECE_ENABLE", 1) != 0,
        .retries_every_error = setting_number("NCCL_IB_MQP_RETRY_ALL", 0) != 0,
        .state_retries = retry_policy_read("NCCL_IB_MQP_RETRY_CNT", "NCCL_IB_MQP_RETRY_SLEEP_MSEC"),
        .dial_retries = retry_policy_of_sockets(),
        .gid = read_gid_settings(),
    };
}
