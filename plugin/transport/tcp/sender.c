#include "plugin/transport/tcp/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Queued sends that one system call may carry. */
#define GATHERED_SENDS 16

/* Up to this size, a system call and its packet cost more than copying the bytes does. */
#define SMALL_SEND_BYTES (64 * 1024)

/* Up to this size, joining a frame to its data costs less than handing the kernel a list. */
#define JOINED_BYTES (4096 + sizeof(struct tcp_frame))

struct send {
    struct request request;
    struct sender *sender;
    struct send *next; /* in its stream's queue, or among the spare ones */
    struct tcp_frame frame;
    char *data;
    size_t written_bytes; /* of the frame and the data together */
};

struct outgoing {
    struct dialer dialer;
    int tag;
    struct send *first;
    struct send *last;
};

struct sender {
    struct fault fault;
    struct send *spare;
    int open_sends;   /* posted, and not yet reported done */
    int stream_count; /* those that have a tag; the first is open before it has one */
    struct outgoing streams[MAX_STREAMS];
    struct send sends[MAX_SENDS];
    struct tcp_device device;
    int traffic_class;
    struct invitation invitation;
};

static size_t unwritten_bytes(const struct send *send)
{
    return sizeof send->frame + send->frame.bytes - send->written_bytes;
}

static size_t gather(struct send *send, struct iovec pieces[2 * GATHERED_SENDS])
{
    size_t count = 0;

    for (int i = 0; send && i < GATHERED_SENDS; i++, send = send->next) {
        size_t offset = send->written_bytes;

        if (offset < sizeof send->frame) {
            pieces[count++] =
                (struct iovec){(char *)&send->frame + offset, sizeof send->frame - offset};
            offset = sizeof send->frame;
        }
        offset -= sizeof send->frame;
        if (offset < send->frame.bytes)
            pieces[count++] = (struct iovec){send->data + offset, send->frame.bytes - offset};
    }
    return count;
}

static ssize_t write_joined(int fd, const struct msghdr *message)
{
    char joined[JOINED_BYTES];
    char *end = joined;

    for (size_t i = 0; i < message->msg_iovlen; i++)
        end = mempcpy(end, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    return send(fd, joined, (size_t)(end - joined), MSG_NOSIGNAL);
}

static ssize_t write_queue(const struct outgoing *stream)
{
    struct iovec pieces[2 * GATHERED_SENDS];
    const struct msghdr message = {.msg_iov = pieces, .msg_iovlen = gather(stream->first, pieces)};

    if (!stream->first->next && unwritten_bytes(stream->first) <= JOINED_BYTES)
        return write_joined(stream->dialer.line.fd, &message);
    return sendmsg(stream->dialer.line.fd, &message, MSG_NOSIGNAL);
}

static void retire(struct outgoing *stream, size_t written_bytes)
{
    while (stream->first && written_bytes >= unwritten_bytes(stream->first)) {
        const size_t bytes = unwritten_bytes(stream->first);

        stream->first->written_bytes += bytes;
        written_bytes -= bytes;
        stream->first = stream->first->next;
    }
    if (stream->first)
        stream->first->written_bytes += written_bytes;
}

static bool is_connected(struct sender *sender, struct outgoing *stream)
{
    if (dialer_finish(&stream->dialer, &sender->fault))
        return true;
    /* The state of the first stream tells a transient refusal from a peer that has gone. */
    if (stream->dialer.retry.count > 0 && line_is_hung_up(&sender->streams[0].dialer.line))
        fault_raise(&sender->fault, NCCL_REMOTE_ERROR, "the peer has gone; see its log");
    return false;
}

static void advance(struct sender *sender, struct outgoing *stream)
{
    if (!stream->first || !is_connected(sender, stream))
        return;

    const ssize_t written_bytes = write_queue(stream);

    if (written_bytes >= 0)
        retire(stream, (size_t)written_bytes);
    else if (errno != EAGAIN && errno != EINTR)
        fault_raise(&sender->fault, NCCL_REMOTE_ERROR, "%s; see the peer's log", strerror(errno));
}

static enum nccl_result test_send(struct request *request, int *done, int *sizes)
{
    struct send *send = (struct send *)request;
    struct sender *sender = send->sender;

    if (unwritten_bytes(send) > 0) {
        for (int i = 0; i < sender->stream_count && !sender->fault.result; i++)
            advance(sender, &sender->streams[i]);
    }
    *done = unwritten_bytes(send) == 0;
    if (!*done)
        return sender->fault.result;

    if (sizes)
        sizes[0] = (int)send->frame.bytes;
    send->next = sender->spare;
    sender->spare = send;
    sender->open_sends--;
    return NCCL_SUCCESS;
}

static bool open_stream(struct sender *sender, struct outgoing *stream)
{
    struct error error;

    if (!dialer_open(&stream->dialer, &sender->invitation, &sender->device.dial_retries, &error)) {
        fault_raise(&sender->fault, NCCL_SYSTEM_ERROR, "%s", error.text);
        return false;
    }
    tcp_device_tune(&sender->device, sender->traffic_class, stream->dialer.line.fd);
    return true;
}

/* NULL on a fault. */
static struct outgoing *stream_for(struct sender *sender, int tag)
{
    for (int i = 0; i < sender->stream_count; i++) {
        if (sender->streams[i].tag == tag)
            return &sender->streams[i];
    }
    if (sender->stream_count == MAX_STREAMS) {
        fault_raise(&sender->fault, NCCL_INVALID_USAGE,
                    "more than %d tags share the connection; set NCCL_NET_SHARED_COMMS=0",
                    MAX_STREAMS);
        return NULL;
    }

    struct outgoing *stream = &sender->streams[sender->stream_count];

    if (sender->stream_count > 0 && !open_stream(sender, stream))
        return NULL;
    sender->stream_count++;
    stream->tag = tag;
    return stream;
}

enum nccl_result tcp_sender_post(void *connection, void *data, size_t size, int tag, void *memory,
                                 void *profiler_handle, void **request)
{
    struct sender *sender = connection;
    struct send *send = sender->spare;

    (void)memory;
    (void)profiler_handle;
    *request = NULL;
    if (size > MAX_MESSAGE_BYTES)
        fault_raise(&sender->fault, NCCL_INVALID_ARGUMENT, "%zu bytes exceed 2 GiB", size);
    if (sender->fault.result || !send)
        return sender->fault.result;

    struct outgoing *stream = stream_for(sender, tag);

    if (!stream)
        return sender->fault.result;
    sender->spare = send->next;
    *send = (struct send){
        .request.test = test_send,
        .sender = sender,
        .frame = {.bytes = (uint32_t)size, .tag = tag},
        .data = data,
    };
    *request = send;

    if (stream->first)
        stream->last->next = send;
    else
        stream->first = send;
    stream->last = send;

    /*
     * NCCL posts all that is ready before it tests, so small sends that follow another can wait for
     * that and share a system call. So can any behind a queue: the socket was full a moment ago.
     */
    if (sender->open_sends++ == 0 || (size > SMALL_SEND_BYTES && stream->first == send))
        advance(sender, stream);
    return NCCL_SUCCESS;
}

static struct sender *create_sender(const struct tcp_device *device, int traffic_class,
                                    const struct invitation *invitation)
{
    struct sender *sender = calloc(1, sizeof *sender);

    if (!sender)
        return NULL;
    snprintf(sender->fault.place, sizeof sender->fault.place, "tcp on %s, sending to %s",
             device->interface.name, address_format(&invitation->address).text);
    sender->device = *device;
    sender->traffic_class = traffic_class;
    sender->invitation = *invitation;
    for (int i = MAX_SENDS - 1; i >= 0; i--) {
        sender->sends[i].next = sender->spare;
        sender->spare = &sender->sends[i];
    }
    open_stream(sender, &sender->streams[0]);
    return sender;
}

enum nccl_result tcp_sender_connect(const struct tcp_device *device, int traffic_class,
                                    void *handle, void **connection)
{
    struct invitation invitation;
    struct error error;

    *connection = NULL;
    if (!handle_read(handle, TCP_PROTOCOL, &device->interface, &invitation, &error))
        return fault_report("tcp", NCCL_INVALID_USAGE, &error);

    struct sender *sender = handle_state(handle);

    if (!sender && !(sender = create_sender(device, traffic_class, &invitation)))
        return fault_report_no_memory("tcp");
    if (!sender->fault.result && dialer_finish(&sender->streams[0].dialer, &sender->fault))
        *connection = sender;

    const enum nccl_result result = sender->fault.result;

    handle_set_state(handle, result || *connection ? NULL : sender);
    if (result)
        tcp_sender_close(sender);
    return result;
}

enum nccl_result tcp_sender_close(void *connection)
{
    struct sender *sender = connection;

    if (!sender)
        return NCCL_SUCCESS;
    line_close(&sender->streams[0].dialer.line);
    for (int i = 1; i < sender->stream_count; i++)
        line_close(&sender->streams[i].dialer.line);
    free(sender);
    return NCCL_SUCCESS;
}
