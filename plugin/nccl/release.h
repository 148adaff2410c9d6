/* Releases of NCCL, as ncclGetVersion() numbers them: 22809 is 2.28.9. */
#pragma once

#include <stdbool.h>

#define NCCL_FIRST_SUPPORTED_RELEASE 22700
#define NCCL_FIRST_NET_V11_RELEASE 22800

/*
 * A later release may lay out its transports' tables in a way that we do not know. Raise this once
 * its newest net interface is one of plugin/nccl/net.h, and scripts/test-nccl passes on it.
 */
#define NCCL_FIRST_UNKNOWN_RELEASE 23300

/* Whether the plugin may put its calls into the tables in this release's own memory. */
static inline bool nccl_tables_are_known(int release)
{
    return release >= NCCL_FIRST_SUPPORTED_RELEASE && release < NCCL_FIRST_UNKNOWN_RELEASE;
}
