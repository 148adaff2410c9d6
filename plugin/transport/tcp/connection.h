/*
 * The two ends of a TCP connection.
 *
 * A send goes out as a frame and its bytes, without waiting to hear of a receive. That saves a
 * round trip, but several ranks may share a connection, each with its own tag, and in one stream a
 * rank that runs ahead would block the bytes for which the oldest grouped receive still waits. So
 * each tag has a stream of its own. The first is made with the connection, and most never need a
 * second; the others are dialed on a tag's first send, for which the receiver keeps the listening
 * socket.
 *
 * Steering may spread the first tag over several streams, and replace them (subflows.h). So a frame
 * numbers its message among those of its tag, and the receiver puts it in the buffer of that number
 * whichever stream it comes by.
 *
 * The service thread makes and closes an end, and in between only the progress thread touches it.
 */
#pragma once

#include "plugin/transport/host/bounds.h"
#include "plugin/transport/host/fault.h"
#include "plugin/transport/host/rendezvous.h"
#include "plugin/transport/host/request.h"
#include "plugin/transport/tcp/device.h"
#include "plugin/transport/tcp/tags.h"

#define TCP_PROTOCOL "tactus-tcp/2"

enum tcp_frame_kind {
    TCP_MESSAGE,
    TCP_NOTICE,      /* that the sender has dialed more streams */
    TCP_LAST_NOTICE, /* the same, and that this one has ended */
};

/* In the byte order of the hosts, like NCCL's data. */
struct tcp_frame {
    uint32_t bytes;
    int32_t tag;
    uint32_t sequence;
    uint32_t kind;         /* enum tcp_frame_kind */
    uint32_t stream_count; /* of a notice: all that have been dialed */
    /* Fills a cache line, because the kernel copies faster between equally aligned addresses. */
    char padding[44];
};

/* The functions that return a result are calls of struct transport, and follow its rules. */

enum nccl_result tcp_sender_connect(const struct tcp_device *device, int traffic_class,
                                    void *handle, void **connection);
enum nccl_result tcp_sender_post(void *connection, void *data, size_t size, int tag, void *memory,
                                 void *profiler_handle, void **request);
enum nccl_result tcp_sender_close(void *connection);

/* Takes over the first stream and the acceptor that it came through, unless memory runs out. */
void *tcp_receiver_create(const char *device_name, const struct line *line,
                          const struct acceptor *acceptor);
enum nccl_result tcp_receiver_post(void *connection, int count, void **data, size_t *sizes,
                                   int *tags, void **memories, void **profiler_handles,
                                   void **request);
enum nccl_result tcp_receiver_close(void *connection);
