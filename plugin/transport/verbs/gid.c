#include "plugin/transport/verbs/gid.h"

#include "common/base/units.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/settings.h"
#include "plugin/transport/verbs/port.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* The one that routers forward. */
#define DEFAULT_ROCE_VERSION 2

/* A queue pair names its GID in one byte. */
#define MAX_GIDS 256

/* What makes one entry better than another, least first. Of equals, the first in the table wins. */
enum merit {
    MERIT_USABLE = 1,
    MERIT_RIGHT_VERSION = 2,
    MERIT_ROUTABLE = 4,
    MERIT_RIGHT_FAMILY = 8,
    MERIT_ALL = 15,
};

static bool parse_range(const char *text, struct gid_wish *wish)
{
    const bool is_v4 = wish->family == AF_INET;
    void *range = is_v4 ? (void *)&wish->range.v4.sin_addr : &wish->range.v6.sin6_addr;
    uint8_t *mask =
        is_v4 ? (uint8_t *)&wish->range_mask.v4.sin_addr : wish->range_mask.v6.sin6_addr.s6_addr;
    const char *slash = strchr(text, '/');
    char prefix[INET6_ADDRSTRLEN];
    struct error error;
    uint64_t bits;

    if (!slash || !units_parse_count(slash + 1, 0, is_v4 ? 32 : 128, &bits, &error))
        return false;
    snprintf(prefix, sizeof prefix, "%.*s", (int)(slash - text), text);
    wish->range.any.sa_family = (sa_family_t)wish->family;
    for (uint64_t bit = 0; bit < bits; bit++)
        mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return inet_pton(wish->family, prefix, range) == 1;
}

struct gid_wish gid_wish_read(void)
{
    const char *range = setting_text("NCCL_IB_ADDR_RANGE");
    struct gid_wish wish = {
        .index = setting_number("NCCL_IB_GID_INDEX", -1),
        .roce_version = setting_number("NCCL_IB_ROCE_VERSION_NUM", DEFAULT_ROCE_VERSION),
        .family = address_family_setting("NCCL_IB_ADDR_FAMILY", AF_INET),
        .range.v6 = {0},
        .range_mask.v6 = {0},
    };

    wish.has_range = range && parse_range(range, &wish);
    if (range && !wish.has_range) {
        logger_warn("ignoring NCCL_IB_ADDR_RANGE: \"%s\" is not ADDRESS/BITS in the family of "
                    "NCCL_IB_ADDR_FAMILY",
                    range);
    }
    return wish;
}

union address gid_address(const union ibv_gid *gid)
{
    union address v6 = {.v6.sin6_family = AF_INET6};
    union address v4 = {.v4.sin_family = AF_INET};

    memcpy(&v6.v6.sin6_addr, gid->raw, sizeof gid->raw);
    v4.v4.sin_addr.s_addr = v6.v6.sin6_addr.s6_addr32[3];
    return IN6_IS_ADDR_V4MAPPED(&v6.v6.sin6_addr) ? v4 : v6;
}

/* False for a hole: an entry that cannot be read, or that holds at most a prefix. */
static bool read_entry(const struct verbs_port *port, long index, struct gid *gid)
{
    if (index >= port->attributes.gid_tbl_len || index >= MAX_GIDS)
        return false;
    gid->index = (uint8_t)index;
    return port->ibv.query_gid(port->context, port->number, gid->index, &gid->value) == 0 &&
           gid->value.global.interface_id != 0;
}

/* 0 where the type cannot be read, as for an entry of another network namespace. */
static int roce_version(const struct verbs_port *port, const struct gid *gid)
{
    const struct sysfs_text type = sysfs_read("class/infiniband/%s/ports/%d/gid_attrs/types/%d",
                                              port->name, port->number, gid->index);

    if (strstr(type.text, "RoCE v2"))
        return 2;
    return strstr(type.text, "RoCE v1") ? 1 : 0;
}

static int merit_of(const struct verbs_port *port, const struct gid *gid)
{
    const struct gid_wish *wish = &port->settings.gid;
    const union address address = gid_address(&gid->value);
    const int version = roce_version(port, gid);
    int merit = MERIT_USABLE;

    if (version == 0 ||
        (wish->has_range && !address_shares_subnet(&address, &wish->range, &wish->range_mask)))
        return 0;
    if (version == wish->roce_version)
        merit |= MERIT_RIGHT_VERSION;
    if (address.any.sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
        merit |= MERIT_ROUTABLE;
    if (address.any.sa_family == wish->family)
        merit |= MERIT_RIGHT_FAMILY;
    return merit;
}

static bool search(const struct verbs_port *port, struct gid *best)
{
    int best_merit = 0;

    for (int index = 0; index < MAX_GIDS && best_merit < MERIT_ALL; index++) {
        struct gid gid;
        const int merit = read_entry(port, index, &gid) ? merit_of(port, &gid) : 0;

        if (merit > best_merit) {
            best_merit = merit;
            *best = gid;
        }
    }
    return best_merit > 0;
}

bool gid_choose(const struct verbs_port *port, struct gid *gid, struct error *error)
{
    const struct gid_wish *wish = &port->settings.gid;

    if (!verbs_port_is_roce(port))
        return read_entry(port, 0, gid) || error_set(error, "it has no GID; check its driver");
    if (wish->index >= 0) {
        return read_entry(port, wish->index, gid) ||
               error_set(error, "NCCL_IB_GID_INDEX=%ld names no GID of it; unset that to search",
                         wish->index);
    }
    return search(port, gid) ||
           error_set(error, "it has no usable GID%s; give its network interface an address",
                     wish->has_range ? " in NCCL_IB_ADDR_RANGE" : "");
}
