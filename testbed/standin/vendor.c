/*
 * A stand-in for a vendor's net plugin, or for NCCL's own InfiniBand transport: like those, it
 * refuses a send until the peer has posted the receive, and completes it only when the peer has the
 * data. TCP moves the bytes. Notice of each receive goes through shared memory, where InfiniBand
 * would write it into the sender's.
 */
#include "common/base/atomic.h"
#include "plugin/transport/transport.h"

#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

/* Shared by the two ends. NCCL's handle carries only its number. */
struct mailbox {
    char handle[NCCL_HANDLE_BYTES];
    uint64_t posted_receives;
    uint64_t finished_receives;
};

struct request {
    struct end *end;
    void *tcp; /* NULL once TCP has finished with it */
    uint64_t number;
    int bytes;
    bool is_send;
};

/* A listener, and the receiver that it becomes, or a sender. */
struct end {
    void *tcp;
    struct mailbox *mailbox;
    uint64_t request_count;
    struct request requests[NCCL_REQUESTS];
};

/* Replaces TCP's request, if it has made one, with ours. */
static void wrap_request(struct end *end, bool is_send, void **request)
{
    struct request *wrapper = &end->requests[end->request_count % NCCL_REQUESTS];

    if (!*request)
        return;
    *wrapper = (struct request){end, *request, end->request_count++, 0, is_send};
    *request = wrapper;
}

static struct end *open_end(int mailbox_id)
{
    struct end *end = calloc(1, sizeof *end);

    if (end)
        end->mailbox = shmat(mailbox_id, NULL, 0);
    if (end && (intptr_t)end->mailbox != -1)
        return end;
    free(end);
    return NULL;
}

static enum nccl_result close_end(struct end *end, enum nccl_result result)
{
    if (end->mailbox)
        shmdt(end->mailbox);
    free(end);
    return result;
}

static enum nccl_result init(void **context, uint64_t communicator, struct nccl_net_config *config,
                             nccl_logger *logger, nccl_profiler_callback *profiler)
{
    const struct transport_setup setup = {communicator, config->traffic_class, logger, profiler};

    logger_set(logger);
    return tcp_transport.init(context, &setup);
}

static enum nccl_result finalize(void *context)
{
    return tcp_transport.finalize(context);
}

static enum nccl_result count_devices(int *count)
{
    return tcp_transport.devices(count);
}

static enum nccl_result get_properties(int device, struct nccl_properties_v11 *properties)
{
    struct nccl_properties_v12 tcp = {0};
    const enum nccl_result result = tcp_transport.get_properties(device, &tcp);

    *properties = (struct nccl_properties_v11){
        .name = tcp.name,
        .guid = tcp.guid,
        .pointer_support = NCCL_POINTER_HOST,
        .speed_mbps = tcp.speed_mbps,
        .max_connections = tcp.max_connections,
        .max_receives = 1,
        .max_p2p_bytes = tcp.max_p2p_bytes,
        .max_collective_bytes = tcp.max_collective_bytes,
    };
    return result;
}

static enum nccl_result open_listener(void *context, int device, void *handle, void **listener)
{
    const int mailbox_id = shmget(IPC_PRIVATE, sizeof(struct mailbox), 0600);
    struct end *end = open_end(mailbox_id);

    /* It goes with its last user. Until then, Linux still lets the sender attach. */
    shmctl(mailbox_id, IPC_RMID, NULL);
    if (!end)
        return NCCL_SYSTEM_ERROR;
    memcpy(handle, &mailbox_id, sizeof mailbox_id);

    const enum nccl_result result =
        tcp_transport.listen(context, device, end->mailbox->handle, &end->tcp);

    if (result != NCCL_SUCCESS)
        return close_end(end, result);
    *listener = end;
    return NCCL_SUCCESS;
}

static enum nccl_result connect_sender(void *context, int device, void *handle, void **sender,
                                       struct nccl_device_handle **device_handle)
{
    int mailbox_id;

    memcpy(&mailbox_id, handle, sizeof mailbox_id);

    struct end *end = open_end(mailbox_id);

    *sender = NULL;
    if (!end)
        return NCCL_SYSTEM_ERROR;

    const enum nccl_result result = tcp_transport.connect(
        context, device, NCCL_UNSET, end->mailbox->handle, &end->tcp, device_handle);

    if (!end->tcp)
        return close_end(end, result);
    *sender = end;
    return result;
}

static enum nccl_result accept_sender(void *opened, void **receiver,
                                      struct nccl_device_handle **device_handle)
{
    struct end *listener = opened;
    struct end *end = calloc(1, sizeof *end);

    *receiver = NULL;
    if (!end)
        return NCCL_SYSTEM_ERROR;

    const enum nccl_result result =
        tcp_transport.io.accept(listener->tcp, &end->tcp, device_handle);

    if (!end->tcp)
        return close_end(end, result);
    end->mailbox = listener->mailbox;
    listener->mailbox = NULL;
    *receiver = end;
    return result;
}

static enum nccl_result register_memory(void *connection, void *data, size_t size, int type,
                                        void **memory)
{
    const struct end *end = connection;

    return tcp_transport.io.register_memory(end->tcp, data, size, type, memory);
}

static enum nccl_result deregister_memory(void *connection, void *memory)
{
    const struct end *end = connection;

    return tcp_transport.io.deregister_memory(end->tcp, memory);
}

static enum nccl_result post_send(void *sender, void *data, size_t size, int tag, void *memory,
                                  void *profiler_handle, void **request)
{
    struct end *end = sender;

    *request = NULL;
    if (end->request_count == load_relaxed(&end->mailbox->posted_receives))
        return NCCL_SUCCESS;

    const enum nccl_result result =
        tcp_transport.io.isend(end->tcp, data, size, tag, memory, profiler_handle, request);

    wrap_request(end, true, request);
    return result;
}

static enum nccl_result post_receive(void *receiver, int count, void **data, size_t *sizes,
                                     int *tags, void **memories, void **profiler_handles,
                                     void **request)
{
    struct end *end = receiver;
    const enum nccl_result result = tcp_transport.io.irecv(end->tcp, count, data, sizes, tags,
                                                           memories, profiler_handles, request);

    wrap_request(end, false, request);
    store_relaxed(&end->mailbox->posted_receives, end->request_count);
    return result;
}

static enum nccl_result flush(void *receiver, int count, void **data, int *sizes, void **memories,
                              void **request)
{
    const struct end *end = receiver;

    return tcp_transport.io.iflush(end->tcp, count, data, sizes, memories, request);
}

static enum nccl_result test(void *posted, int *done, int *sizes)
{
    struct request *request = posted;
    uint64_t *finished_receives = &request->end->mailbox->finished_receives;

    if (request->tcp) {
        const enum nccl_result result = tcp_transport.io.test(request->tcp, done, &request->bytes);

        if (result != NCCL_SUCCESS || !*done)
            return result;
        request->tcp = NULL;
        if (!request->is_send)
            add_as_sole_writer(finished_receives, 1);
    }
    *done = request->number < load_relaxed(finished_receives);
    if (sizes)
        *sizes = request->bytes;
    return NCCL_SUCCESS;
}

static enum nccl_result close_sender(void *sender)
{
    struct end *end = sender;

    return close_end(end, tcp_transport.io.close_send(end->tcp));
}

static enum nccl_result close_receiver(void *receiver)
{
    struct end *end = receiver;

    return close_end(end, tcp_transport.io.close_receive(end->tcp));
}

static enum nccl_result close_listener(void *listener)
{
    struct end *end = listener;

    return close_end(end, tcp_transport.io.close_listen(end->tcp));
}

/* Not constant, because the plugin puts its own calls into a table that it does not wrap. */
__attribute__((visibility("default"))) struct nccl_net_v11 ncclNetPlugin_v11 = {
    .name = "Stand-in",
    .init = init,
    .devices = count_devices,
    .get_properties = get_properties,
    .listen = open_listener,
    .connect = connect_sender,
    .io.accept = accept_sender,
    .io.register_memory = register_memory,
    .io.deregister_memory = deregister_memory,
    .io.isend = post_send,
    .io.irecv = post_receive,
    .io.iflush = flush,
    .io.test = test,
    .io.close_send = close_sender,
    .io.close_receive = close_receiver,
    .io.close_listen = close_listener,
    .finalize = finalize,
};
