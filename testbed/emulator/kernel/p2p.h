/* A batch of sends and receives on one channel, which all go on side by side. */
#pragma once

#include "testbed/emulator/kernel/channel.h"

/* `works` is an array of NCCL's ncclDevWorkP2p. A fiber calls it. */
void p2p_run(const struct channel *channel, const char *works, size_t count);
