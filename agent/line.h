/*
 * A line is one of the agent's connections to a scheduler. The daemon's lines are ZeroMQ channels
 * (channel_line.h), and the simulator's are queues on its own clock. Each function does what its
 * namesake in common/rpc/channel.h does, and none but `close` may block.
 */
#pragma once

#include "common/base/clock.h"
#include "common/rpc/channel.h"

/* Only the first line wakes the agent. An answer on another is looked for after this long. */
#define LINE_ANSWER_NS (25 * MILLISECOND_NS)

/* The first member of its implementation. */
struct line {
    bool (*connect)(struct line *line, const char *endpoint, struct error *error);
    void (*disconnect)(struct line *line);
    void (*close)(struct line *line);
    bool (*can_send)(const struct line *line);
    bool (*check_accepted)(struct line *line, struct error *error);
    bool (*send)(struct line *line, const struct message *message);
    enum channel_result (*receive)(struct line *line, struct message *message, struct error *error);
};
