#include "plugin/transport/tcp/subflows.h"

#include <stdio.h>
#include <stdlib.h>

/* Up to this size, a system call and its packet cost more than copying the bytes does. */
#define SMALL_SEND_BYTES (64 * 1024)

struct send {
    struct request request;
    struct sender *sender;
    struct send *next_spare;
    struct segment segment;
    bool follows_notice; /* of a move, without which the receiver would not find it */
};

struct sender {
    struct fault fault;
    struct send *spare;
    int open_sends; /* posted, and not yet reported done */
    struct tags tags;
    struct subflows subflows;              /* for the first tag */
    struct outgoing streams[MAX_TAGS - 1]; /* for each further one */
    struct send sends[MAX_SENDS];
    struct tcp_device device;
    struct invitation invitation;
    struct steered *steered; /* or NULL */
};

static void write_further(struct sender *sender, struct outgoing *stream)
{
    if (!stream->first || sender->fault.result)
        return;
    if (dialer_finish(&stream->dialer, &sender->fault))
        outgoing_write(stream, &sender->fault);
    /* The state of the first tag's tells a transient refusal from a peer that has gone. */
    else if (stream->dialer.retry.count > 0 &&
             line_is_hung_up(&sender->subflows.used.items[0]->dialer.line))
        fault_raise(&sender->fault, NCCL_REMOTE_ERROR, "the peer has gone; see its log");
}

static bool is_written(const struct send *send)
{
    return segment_unwritten_bytes(&send->segment) == 0 &&
           !(send->follows_notice && subflows_owe_notice(&send->sender->subflows));
}

static enum nccl_result test_send(struct request *request, int *done, int *sizes)
{
    struct send *send = (struct send *)request;
    struct sender *sender = send->sender;

    *done = is_written(send);
    if (!*done) {
        subflows_write(&sender->subflows);
        for (int i = 1; i < sender->tags.count; i++)
            write_further(sender, &sender->streams[i - 1]);
        *done = is_written(send);
    }
    /* On a slow path, one send can take longer than steering should. */
    if (!*done && sender->steered)
        steered_attend(sender->steered, false);
    if (!*done)
        return sender->fault.result;

    if (sizes)
        sizes[0] = (int)send->segment.frame.bytes;
    send->next_spare = sender->spare;
    sender->spare = send;
    sender->open_sends--;
    return NCCL_SUCCESS;
}

static bool open_further(struct sender *sender, struct outgoing *stream)
{
    struct error error;

    if (!dialer_open(&stream->dialer, &sender->invitation, &sender->device.dial_retries, &error)) {
        fault_raise(&sender->fault, NCCL_SYSTEM_ERROR, "%s", error.text);
        return false;
    }
    tcp_device_tune(&sender->device, sender->subflows.traffic_class, stream->dialer.line.fd);
    sender->subflows.greeted_count++;
    return true;
}

/* Its place among the connection's; negative on a fault. */
static int find_tag(struct sender *sender, int tag)
{
    const int count = sender->tags.count;
    const int index = tags_find(&sender->tags, tag, &sender->fault);

    return index > 0 && index == count && !open_further(sender, &sender->streams[index - 1])
               ? -1
               : index;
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

    const int index = find_tag(sender, tag);

    if (index < 0)
        return sender->fault.result;

    struct outgoing *stream =
        index == 0 ? subflows_choose(&sender->subflows) : &sender->streams[index - 1];

    sender->spare = send->next_spare;
    *send = (struct send){
        .request.test = test_send,
        .sender = sender,
        .segment.frame = {.bytes = (uint32_t)size,
                          .tag = tag,
                          .sequence = sender->tags.items[index].sequence++},
        .segment.data = data,
        .follows_notice = index == 0 && subflows_owe_notice(&sender->subflows),
    };
    *request = send;
    outgoing_append(stream, &send->segment);

    /*
     * NCCL posts all that is ready before it tests, so small sends that follow another can wait for
     * that and share a system call. So can any behind a queue: the socket was full a moment ago.
     */
    if (sender->open_sends++ > 0 && (size <= SMALL_SEND_BYTES || stream->first != &send->segment))
        return NCCL_SUCCESS;
    if (index == 0)
        outgoing_write(stream, &sender->fault);
    else
        write_further(sender, stream);
    return NCCL_SUCCESS;
}

static struct sender *create_sender(const struct tcp_device *device, int traffic_class,
                                    const struct invitation *invitation)
{
    struct sender *sender = calloc(1, sizeof *sender);
    struct flow_ends ends;

    if (!sender)
        return NULL;
    snprintf(sender->fault.place, sizeof sender->fault.place, "tcp on %s, sending to %s",
             device->interface.name, address_format(&invitation->address).text);
    sender->device = *device;
    sender->invitation = *invitation;
    sender->subflows.device = &sender->device;
    sender->subflows.invitation = &sender->invitation;
    sender->subflows.traffic_class = traffic_class;
    sender->subflows.fault = &sender->fault;
    for (int i = MAX_SENDS - 1; i >= 0; i--) {
        sender->sends[i].next_spare = sender->spare;
        sender->spare = &sender->sends[i];
    }
    if (address_find_tcp_ends(&invitation->address, &ends))
        sender->steered = steered_open(&ends, NULL, MOBILITY_SPLITS, 1);
    return sender;
}

static bool finish_set_up(struct sender *sender)
{
    struct subflows *subflows = &sender->subflows;
    struct outgoing *first = subflows->sockets;
    struct subflow_ports ports = {0};
    struct error error;

    if (subflows->used.count == 0) {
        if (sender->steered && !steered_take_advice(sender->steered, &ports))
            return false;
        if (!subflows_open(subflows, ports.ports[0], &error)) {
            fault_raise(&sender->fault, NCCL_SYSTEM_ERROR, "%s", error.text);
            return false;
        }
    }
    if (!dialer_finish(&first->dialer, &sender->fault))
        return false;
    first->port = line_local_port(&first->dialer.line);
    if (sender->steered)
        steered_note_connected(sender->steered, &(struct subflow_ports){1, {first->port}},
                               &subflows_calls, subflows);
    return true;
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
    if (!sender->fault.result && finish_set_up(sender))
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
    steered_close(sender->steered);
    subflows_close(&sender->subflows);
    for (int i = 1; i < sender->tags.count; i++)
        line_close(&sender->streams[i - 1].dialer.line);
    free(sender);
    return NCCL_SUCCESS;
}
