#include "plugin/transport/tcp/outgoing.h"

#include <errno.h>
#include <string.h>

/* Queued segments that one system call may carry. */
#define GATHERED_SEGMENTS 16

/* Up to this size, joining a frame to its data costs less than handing the kernel a list. */
#define JOINED_BYTES (4096 + sizeof(struct tcp_frame))

void outgoing_append(struct outgoing *stream, struct segment *segment)
{
    if (stream->first)
        stream->last->next = segment;
    else
        stream->first = segment;
    stream->last = segment;
}

static size_t gather(struct segment *segment, struct iovec pieces[2 * GATHERED_SEGMENTS])
{
    size_t count = 0;

    for (int i = 0; segment && i < GATHERED_SEGMENTS; i++, segment = segment->next) {
        size_t offset = segment->written_bytes;

        if (offset < sizeof segment->frame) {
            pieces[count++] =
                (struct iovec){(char *)&segment->frame + offset, sizeof segment->frame - offset};
            offset = sizeof segment->frame;
        }
        offset -= sizeof segment->frame;
        if (offset < segment->frame.bytes)
            pieces[count++] = (struct iovec){segment->data + offset, segment->frame.bytes - offset};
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
    struct iovec pieces[2 * GATHERED_SEGMENTS];
    const struct msghdr message = {.msg_iov = pieces, .msg_iovlen = gather(stream->first, pieces)};

    if (!stream->first->next && segment_unwritten_bytes(stream->first) <= JOINED_BYTES)
        return write_joined(stream->dialer.line.fd, &message);
    return sendmsg(stream->dialer.line.fd, &message, MSG_NOSIGNAL);
}

static void retire(struct outgoing *stream, size_t written_bytes)
{
    while (stream->first && written_bytes >= segment_unwritten_bytes(stream->first)) {
        const size_t bytes = segment_unwritten_bytes(stream->first);

        stream->first->written_bytes += bytes;
        written_bytes -= bytes;
        stream->first = stream->first->next;
    }
    if (stream->first)
        stream->first->written_bytes += written_bytes;
}

void outgoing_write(struct outgoing *stream, struct fault *fault)
{
    if (!stream->first || fault->result)
        return;

    const ssize_t written_bytes = write_queue(stream);

    if (written_bytes >= 0)
        retire(stream, (size_t)written_bytes);
    else if (errno != EAGAIN && errno != EINTR)
        fault_raise(fault, NCCL_REMOTE_ERROR, "%s; see the peer's log", strerror(errno));
}
