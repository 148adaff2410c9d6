/* What `pipe` and `stage` share: the flags that describe a transfer, and setting up the client. */
#pragma once

#include "cli/command.h"

#include <tactus/client.h>

struct transfer_flags {
    const char *peer;
    const char *direction;
    const char *by;
};

/* clang-format off */
#define TRANSFER_FLAGS(flags, default_direction) \
    {"peer", "HOST", "the other end, such as the storage server, by its name in the fabric", \
     &(flags).peer}, \
    {"direction", "read|write", "from the peer, or to it (default " default_direction ")", \
     &(flags).direction}, \
    {"by", "TIME", "how soon it must be done, such as 10min", &(flags).by}
/* clang-format on */

struct transfer_plan {
    enum tactus_direction direction; /* TACTUS_READ unless given */
    int64_t within_ns;               /* 0 for no deadline */
};

/* Exits on a usage error. From then on, the client's warnings go to standard error. */
struct transfer_plan transfer_flags_apply(const struct command *command,
                                          const struct transfer_flags *flags);

/* Says so if the deadline, counted from `started_ns`, has passed. */
void transfer_flags_remark_if_late(const struct transfer_plan *plan, int64_t started_ns);
