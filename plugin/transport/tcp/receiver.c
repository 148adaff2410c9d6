#include "plugin/transport/tcp/connection.h"

#include "common/base/clock.h"
#include "common/base/five_tuple.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/*
 * A message's size is known only from its frame, and a buffer must not be written past its message.
 * So each read ends in a spare area: a frame then costs no system call of its own, and small
 * messages share one. Copying this much takes less time than the call that it saves.
 */
#define READ_AHEAD_BYTES (16 * 1024 + sizeof(struct tcp_frame))

/* A stream that was dialed just before the peer closed the first one may need a retransmission. */
#define LATE_STREAM_NS SECOND_NS

/* With only an announced one left, nothing shows that the peer has gone. As long as keepalives
 * take. */
#define LOST_STREAM_NS (120 * SECOND_NS)

/* One for each tag, and for the first those of two moves. */
#define MAX_STREAMS (MAX_TAGS + 2 * MAX_SPLIT)

struct buffer {
    struct buffer *next; /* among those that wait for a frame, in the order of posting */
    struct receive *receive;
    char *data;
    size_t capacity_bytes;
    int tag;
    uint32_t sequence;
    uint32_t message_bytes;
    uint32_t filled_bytes;
    bool is_complete;
};

struct receive {
    struct request request;
    struct receiver *receiver;
    struct receive *next_spare;
    int count;
    int incomplete;
    struct buffer buffers[MAX_GROUPED];
};

struct incoming {
    struct line line;
    bool has_tag; /* from its first frame on */
    int tag;
    bool has_ended;         /* there is no more to read */
    bool is_retired;        /* and the sender has said that there would not be */
    int failure;            /* an errno, where it was not closed but broke */
    struct buffer *filling; /* NULL between messages */
    char *ahead;
    size_t ahead_start;
    size_t ahead_end;
};

struct receiver {
    struct fault fault;
    struct receive *spare;
    struct buffer *waiting;
    struct buffer **waiting_end;
    struct tags tags;
    int stream_count;
    uint32_t accepted_count;  /* of streams, in all */
    uint32_t announced_count; /* by the latest notice */
    struct incoming streams[MAX_STREAMS];
    struct receive receives[NCCL_REQUESTS];
    struct acceptor acceptor;
    int64_t late_stream_deadline_ns;
    /* Not zeroed, so that the pages of unused streams are never touched. */
    char ahead[MAX_STREAMS][READ_AHEAD_BYTES];
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static struct buffer *claim(struct receiver *receiver, const struct tcp_frame *frame)
{
    struct buffer **link = &receiver->waiting;

    while (*link && ((*link)->tag != frame->tag || (*link)->sequence != frame->sequence))
        link = &(*link)->next;

    struct buffer *buffer = *link;

    if (buffer && !(*link = buffer->next))
        receiver->waiting_end = link;
    return buffer;
}

static bool peek(const struct incoming *stream, struct tcp_frame *frame)
{
    if (stream->filling || stream->ahead_end - stream->ahead_start < sizeof *frame)
        return false;
    memcpy(frame, stream->ahead + stream->ahead_start, sizeof *frame);
    return true;
}

/* Pairs the message that is next in the stream with its buffer. False while either is missing. */
static bool begin_message(struct receiver *receiver, struct incoming *stream)
{
    struct tcp_frame frame;
    bool has_frame;

    while ((has_frame = peek(stream, &frame)) && frame.kind != TCP_MESSAGE) {
        stream->ahead_start += sizeof frame;
        stream->is_retired |= frame.kind == TCP_LAST_NOTICE;
        if (frame.stream_count > receiver->announced_count)
            receiver->announced_count = frame.stream_count;
    }
    if (!has_frame)
        return false;
    stream->has_tag = true;
    stream->tag = frame.tag;

    struct buffer *buffer = claim(receiver, &frame);

    if (!buffer)
        return false;
    if (frame.bytes > buffer->capacity_bytes) {
        fault_raise_overflow(&receiver->fault, frame.bytes, buffer->capacity_bytes);
        return false;
    }
    stream->ahead_start += sizeof frame;
    stream->filling = buffer;
    buffer->message_bytes = frame.bytes;
    return true;
}

static void deliver_read_ahead(struct receiver *receiver, struct incoming *stream)
{
    while (stream->filling || begin_message(receiver, stream)) {
        struct buffer *buffer = stream->filling;
        const size_t bytes = smaller(buffer->message_bytes - buffer->filled_bytes,
                                     stream->ahead_end - stream->ahead_start);

        if (bytes > 0)
            memcpy(buffer->data + buffer->filled_bytes, stream->ahead + stream->ahead_start, bytes);
        stream->ahead_start += bytes;
        buffer->filled_bytes += (uint32_t)bytes;
        if (buffer->filled_bytes < buffer->message_bytes)
            return;
        buffer->is_complete = true;
        buffer->receive->incomplete--;
        stream->filling = NULL;
    }
}

static ssize_t read_pieces(int fd, struct iovec message, struct iovec ahead)
{
    struct iovec pieces[] = {message, ahead};

    if (message.iov_len == 0)
        return recv(fd, ahead.iov_base, ahead.iov_len, 0);
    return recvmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0);
}

/* Returns whether the socket may hold more. */
static bool read_once(struct incoming *stream)
{
    const size_t kept_bytes = stream->ahead_end - stream->ahead_start;
    const struct iovec ahead = {stream->ahead + kept_bytes, READ_AHEAD_BYTES - kept_bytes};
    struct buffer *buffer = stream->filling;
    struct iovec message = {0};

    /* A whole frame that is still here has no buffer yet; the socket keeps what follows it. */
    if (stream->has_ended || stream->is_retired || kept_bytes >= sizeof(struct tcp_frame))
        return false;
    memmove(stream->ahead, stream->ahead + stream->ahead_start, kept_bytes);
    stream->ahead_start = 0;
    stream->ahead_end = kept_bytes;
    if (buffer) {
        message.iov_base = buffer->data + buffer->filled_bytes;
        message.iov_len = buffer->message_bytes - buffer->filled_bytes;
    }

    const ssize_t bytes = read_pieces(stream->line.fd, message, ahead);

    if (bytes < 0 && errno != EAGAIN && errno != EINTR)
        stream->failure = errno;
    stream->has_ended = bytes == 0 || stream->failure != 0;
    if (bytes <= 0)
        return false;

    const size_t message_bytes = smaller((size_t)bytes, message.iov_len);

    if (buffer)
        buffer->filled_bytes += (uint32_t)message_bytes;
    stream->ahead_end += (size_t)bytes - message_bytes;
    return (size_t)bytes == message.iov_len + ahead.iov_len;
}

/* Reads no further than `wanted` needs, since its caller can then get on with the data. */
static void advance(struct receiver *receiver, struct incoming *stream,
                    const struct receive *wanted)
{
    bool has_more = true;

    deliver_read_ahead(receiver, stream);
    while (has_more && wanted->incomplete > 0 && !receiver->fault.result) {
        has_more = read_once(stream);
        deliver_read_ahead(receiver, stream);
    }
}

static bool is_in_use(const struct receiver *receiver, const char *ahead)
{
    for (int i = 0; i < receiver->stream_count; i++) {
        if (receiver->streams[i].ahead == ahead)
            return true;
    }
    return false;
}

static void add_stream(struct receiver *receiver, const struct line *line)
{
    size_t spare = 0;

    while (is_in_use(receiver, receiver->ahead[spare]))
        spare++;
    receiver->streams[receiver->stream_count++] =
        (struct incoming){.line = *line, .ahead = receiver->ahead[spare]};
    receiver->accepted_count++;
    receiver->late_stream_deadline_ns = 0;
}

/* The older streams stay first, so that their notices are read. */
static void remove_stream(struct receiver *receiver, struct incoming *stream)
{
    line_close(&stream->line);
    receiver->stream_count--;
    memmove(stream, stream + 1,
            (size_t)(receiver->streams + receiver->stream_count - stream) * sizeof *stream);
}

static bool has_stream(const struct receiver *receiver, int tag)
{
    for (int i = 0; i < receiver->stream_count; i++) {
        if (receiver->streams[i].has_tag && receiver->streams[i].tag == tag)
            return true;
    }
    return false;
}

static bool expects_another_stream(const struct receiver *receiver)
{
    if (receiver->stream_count == MAX_STREAMS)
        return false;
    if (receiver->accepted_count < receiver->announced_count)
        return true;
    /* The sender dials no stream for a second tag before it has used the first. */
    if (receiver->accepted_count == 1 && !receiver->streams[0].has_tag)
        return false;
    for (const struct buffer *buffer = receiver->waiting; buffer; buffer = buffer->next) {
        if (!has_stream(receiver, buffer->tag))
            return true;
    }
    return false;
}

static void accept_stream(struct receiver *receiver)
{
    struct caller caller;
    struct error error;
    const enum progress progress = acceptor_poll(&receiver->acceptor, &caller, &error);

    if (progress == PROGRESS_DONE)
        add_stream(receiver, &caller.line);
    else if (progress == PROGRESS_FAILED)
        fault_raise(&receiver->fault, NCCL_SYSTEM_ERROR, "%s", error.text);
}

static bool may_bring(const struct incoming *stream, const struct buffer *buffer)
{
    struct tcp_frame frame;

    if (stream->has_ended || (stream->has_tag && stream->tag != buffer->tag))
        return false;
    return !peek(stream, &frame) || (int32_t)(frame.sequence - buffer->sequence) <= 0;
}

/* The errno that says why the buffer's message will never come; 0 while it may. */
static int end_reason(struct receiver *receiver, const struct buffer *buffer)
{
    bool may_come = false;
    bool has_peer_gone = false;

    for (const struct incoming *each = receiver->streams;
         each < receiver->streams + receiver->stream_count; each++) {
        if (each->has_ended && (each->filling == buffer ||
                                (each->failure && (!each->has_tag || each->tag == buffer->tag))))
            return each->failure ? each->failure : ECONNRESET;
        may_come |= may_bring(each, buffer);
        has_peer_gone |= each->has_ended;
    }
    if (may_come || (!has_peer_gone && receiver->stream_count > 0 &&
                     !line_is_hung_up(&receiver->streams[0].line)))
        return 0;
    if (!expects_another_stream(receiver))
        return has_peer_gone ? ECONNRESET : 0;
    if (receiver->late_stream_deadline_ns == 0)
        receiver->late_stream_deadline_ns =
            clock_now_ns() + (receiver->stream_count > 0 ? LATE_STREAM_NS : LOST_STREAM_NS);
    return clock_now_ns() > receiver->late_stream_deadline_ns ? ECONNRESET : 0;
}

static void fail_if_abandoned(struct receiver *receiver, const struct receive *receive)
{
    for (int i = 0; i < receive->count; i++) {
        const struct buffer *buffer = &receive->buffers[i];
        const int reason = buffer->is_complete ? 0 : end_reason(receiver, buffer);

        if (reason)
            fault_raise(&receiver->fault, NCCL_REMOTE_ERROR, "%s; see the peer's log",
                        strerror(reason));
    }
}

static enum nccl_result test_receive(struct request *request, int *done, int *sizes)
{
    struct receive *receive = (struct receive *)request;
    struct receiver *receiver = receive->receiver;

    for (int i = 0;
         i < receiver->stream_count && receive->incomplete > 0 && !receiver->fault.result;) {
        advance(receiver, &receiver->streams[i], receive);
        if (receiver->streams[i].is_retired)
            remove_stream(receiver, &receiver->streams[i]);
        else
            i++;
    }
    *done = receive->incomplete == 0;
    if (!*done) {
        if (expects_another_stream(receiver))
            accept_stream(receiver);
        fail_if_abandoned(receiver, receive);
        return receiver->fault.result;
    }

    for (int i = 0; sizes && i < receive->count; i++)
        sizes[i] = (int)receive->buffers[i].message_bytes;
    receive->next_spare = receiver->spare;
    receiver->spare = receive;
    return NCCL_SUCCESS;
}

enum nccl_result tcp_receiver_post(void *connection, int count, void **data, size_t *sizes,
                                   int *tags, void **memories, void **profiler_handles,
                                   void **request)
{
    struct receiver *receiver = connection;
    struct receive *receive = receiver->spare;

    (void)memories;
    (void)profiler_handles;
    *request = NULL;
    if (fault_check_group(&receiver->fault, count) || !receive)
        return receiver->fault.result;

    receiver->spare = receive->next_spare;
    receive->count = receive->incomplete = count;
    for (int i = 0; i < count; i++) {
        struct buffer *buffer = &receive->buffers[i];
        const int index = tags_find(&receiver->tags, tags[i], &receiver->fault);

        if (index < 0)
            return receiver->fault.result;
        *buffer = (struct buffer){
            .receive = receive,
            .data = data[i],
            .capacity_bytes = bounds_capacity_bytes(sizes[i]),
            .tag = tags[i],
            .sequence = receiver->tags.items[index].sequence++,
        };
        *receiver->waiting_end = buffer;
        receiver->waiting_end = &buffer->next;
    }
    *request = receive;
    return NCCL_SUCCESS;
}

enum nccl_result tcp_receiver_close(void *connection)
{
    struct receiver *receiver = connection;

    if (!receiver)
        return NCCL_SUCCESS;
    for (int i = 0; i < receiver->stream_count; i++)
        line_close(&receiver->streams[i].line);
    acceptor_close(&receiver->acceptor);
    free(receiver);
    return NCCL_SUCCESS;
}

void *tcp_receiver_create(const char *device_name, const struct line *line,
                          const struct acceptor *acceptor)
{
    struct receiver *receiver = malloc(sizeof *receiver);

    if (!receiver)
        return NULL;
    memset(receiver, 0, offsetof(struct receiver, ahead));
    snprintf(receiver->fault.place, sizeof receiver->fault.place, "tcp on %s, receiving from %s",
             device_name, address_format(&line->peer).text);
    receiver->waiting_end = &receiver->waiting;
    receiver->acceptor = *acceptor;
    add_stream(receiver, line);
    for (int i = NCCL_REQUESTS - 1; i >= 0; i--) {
        receiver->receives[i] = (struct receive){
            .request.test = test_receive,
            .receiver = receiver,
            .next_spare = receiver->spare,
        };
        receiver->spare = &receiver->receives[i];
    }
    return receiver;
}
