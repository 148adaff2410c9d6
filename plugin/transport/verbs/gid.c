#include "plugin/transport/verbs/gid.h"

#include <string.h>

/* A queue pair names its GID in one byte. */
#define MAX_GIDS 256

/* What makes one entry better than another, least first. Of equals, the first in the table wins. */
enum score {
    SCORE_USABLE = 1,
    SCORE_RIGHT_VERSION = 2,
    SCORE_ROUTABLE = 4,
    SCORE_RIGHT_FAMILY = 8,
    SCORE_ALL = 15,
};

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
    return port->ibv.query_gid(port->context, port->nic.port, gid->index, &gid->value) == 0 &&
           gid->value.global.interface_id != 0;
}

/* 0 where the type cannot be read, as for an entry of another network namespace. */
static int roce_version(const struct verbs_port *port, const struct gid *gid)
{
    const struct sysfs_text type =
        sysfs_read(sysfs_root(), "%s/gid_attrs/types/%d", nic_folder(&port->nic).text, gid->index);

    if (strstr(type.text, "RoCE v2"))
        return 2;
    return strstr(type.text, "RoCE v1") ? 1 : 0;
}

static int score_of(const struct verbs_port *port, const struct gid *gid)
{
    const struct gid_settings *settings = &port->settings.gid;
    const union address address = gid_address(&gid->value);
    const int version = roce_version(port, gid);
    int score = SCORE_USABLE;

    if (version == 0 || (settings->has_range &&
                         !address_shares_subnet(&address, &settings->range, &settings->range_mask)))
        return 0;
    if (version == settings->roce_version)
        score |= SCORE_RIGHT_VERSION;
    if (address.any.sa_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
        score |= SCORE_ROUTABLE;
    if (address.any.sa_family == settings->family)
        score |= SCORE_RIGHT_FAMILY;
    return score;
}

static bool search(const struct verbs_port *port, struct gid *best)
{
    int best_score = 0;

    for (int index = 0; index < MAX_GIDS && best_score < SCORE_ALL; index++) {
        struct gid gid;
        const int score = read_entry(port, index, &gid) ? score_of(port, &gid) : 0;

        if (score > best_score) {
            best_score = score;
            *best = gid;
        }
    }
    return best_score > 0;
}

bool gid_choose(const struct verbs_port *port, struct gid *gid, struct error *error)
{
    const struct gid_settings *settings = &port->settings.gid;

    if (!verbs_port_is_roce(port))
        return read_entry(port, 0, gid) || error_set(error, "it has no GID; check its driver");
    if (settings->index >= 0) {
        return read_entry(port, settings->index, gid) ||
               error_set(error, "NCCL_IB_GID_INDEX=%ld names no GID of it; unset that to search",
                         settings->index);
    }
    return search(port, gid) ||
           error_set(error, "it has no usable GID%s; give its network interface an address",
                     settings->has_range ? " in NCCL_IB_ADDR_RANGE" : "");
}
