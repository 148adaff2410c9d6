#include "agent/nic/ethtool.h"

#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/*
 * The kernel writes as many statistics as the driver has at that moment, whatever room it is given.
 * So there is room for far more than any driver has, in pages that cost nothing until they are
 * written.
 */
#define MAX_STATISTICS (1 << 18)
#define ROOM_BYTES (sizeof(struct ethtool_gstrings) + (size_t)MAX_STATISTICS * ETH_GSTRING_LEN)

bool ethtool_counts_pauses(const char *name)
{
    static const char *const patterns[] = {
        "rx_pause_ctrl_phy", "rx_prio[0-7]_pause",       /* mlx5 */
        "rx_pause_frames",   "rx_pfc_frames",            /* bnxt */
        "*link_xoff_rx*",    "*rx_priority_[0-7]_xoff*", /* ice and i40e */
    };

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool ask(const char *interface, void *command)
{
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_data = command};

    if (fd < 0)
        return false;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);

    const bool has_answer = ioctl(fd, SIOCETHTOOL, &request) == 0;

    close(fd);
    return has_answer;
}

static struct counter add_up(const char *interface, bool (*is_wanted)(const char *name),
                             struct ethtool_gstrings *names, struct ethtool_stats *values)
{
    struct counter sum = {0};

    *names = (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS};
    *values = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS};
    if (!ask(interface, names) || !ask(interface, values) || names->len != values->n_stats)
        return sum;
    for (size_t i = 0; i < names->len; i++) {
        char name[ETH_GSTRING_LEN + 1] = "";

        memcpy(name, &names->data[i * ETH_GSTRING_LEN], ETH_GSTRING_LEN);
        if (is_wanted(name)) {
            sum.is_known = true;
            sum.value += values->data[i];
        }
    }
    return sum;
}

struct counter ethtool_sum(const char *interface, bool (*is_wanted)(const char *name))
{
    if (interface[0] == '\0' || strlen(interface) >= IFNAMSIZ)
        return (struct counter){0};

    char *room = mmap(NULL, 2 * ROOM_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (room == MAP_FAILED)
        return (struct counter){0};

    const struct counter sum =
        add_up(interface, is_wanted, (void *)(room + ROOM_BYTES), (void *)room);

    munmap(room, 2 * ROOM_BYTES);
    return sum;
}
