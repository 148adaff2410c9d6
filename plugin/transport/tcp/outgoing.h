/* One socket of a sender, and the frames that wait to be written to it. */
#pragma once

#include "plugin/transport/tcp/connection.h"

/* A frame and its bytes. */
struct segment {
    struct segment *next;
    struct tcp_frame frame;
    char *data;
    size_t written_bytes; /* of the frame and the data together */
};

struct outgoing {
    struct dialer dialer; /* its line is closed while this is not in use */
    uint16_t port;
    struct segment *first;
    struct segment *last;
    struct segment notice; /* room for one about a move */
};

static inline size_t segment_unwritten_bytes(const struct segment *segment)
{
    return sizeof segment->frame + segment->frame.bytes - segment->written_bytes;
}

void outgoing_append(struct outgoing *stream, struct segment *segment);

/* Writes what the socket will take. It must have greeted. */
void outgoing_write(struct outgoing *stream, struct fault *fault);
