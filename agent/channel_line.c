#include "agent/channel_line.h"

static struct channel *channel_of(struct line *line)
{
    return &((struct channel_line *)line)->channel;
}

static bool line_connect(struct line *line, const char *endpoint, struct error *error)
{
    return channel_connect(channel_of(line), endpoint, error);
}

static void line_disconnect(struct line *line)
{
    channel_disconnect(channel_of(line));
}

static void line_close(struct line *line)
{
    const struct key *key = channel_of(line)->key;

    if (channel_of(line)->context)
        channel_close(channel_of(line));
    channel_of(line)->key = key;
}

static bool line_can_send(const struct line *line)
{
    return channel_can_send(&((const struct channel_line *)line)->channel);
}

static bool line_check_accepted(struct line *line, struct error *error)
{
    return channel_check_accepted(channel_of(line), error);
}

static bool line_send(struct line *line, const struct message *message)
{
    return channel_send(channel_of(line), NULL, message);
}

static enum channel_result line_receive(struct line *line, struct message *message,
                                        struct error *error)
{
    return channel_receive(channel_of(line), NULL, message, error);
}

struct channel_line channel_line_make(const struct key *key)
{
    return (struct channel_line){{line_connect, line_disconnect, line_close, line_can_send,
                                  line_check_accepted, line_send, line_receive},
                                 {.key = key}};
}
