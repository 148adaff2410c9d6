/* A line that is a ZeroMQ channel. */
#pragma once

#include "agent/line.h"

struct channel_line {
    struct line line;
    struct channel channel;
};

/* The key, which may be NULL, must outlive it. It costs nothing until it connects. */
struct channel_line channel_line_make(const struct key *key);
