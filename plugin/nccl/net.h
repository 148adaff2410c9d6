/*
 * NCCL's net plugin interface: v10 (NCCL 2.26), v11 (2.28) and v12 (2.30). NCCL takes the newest
 * of the data symbols ncclNetPlugin_vN that it knows.
 */
#pragma once

#include "plugin/nccl/abi.h"

#define NCCL_NEWEST_NET_VERSION 12

/* Room in the handle that `listen` fills and NCCL carries to the peer's `connect`. */
#define NCCL_HANDLE_BYTES 128

/* Requests in flight on one connection; for a sender, times `max_receives`. */
#define NCCL_REQUESTS 32

/* `irecv` may find this in `*request`: NCCL will not need to learn of the completion. */
#define NCCL_OPTIONAL_COMPLETION ((void *)0x1)

/* The upper bound of `max_p2p_bytes` and `max_collective_bytes`. */
#define NCCL_MAX_TRANSFER_BYTES (UINT64_C(1) << 40)

/* An unset traffic class, and an unknown rail or plane. */
#define NCCL_UNSET (-1)

enum nccl_pointer_type {
    NCCL_POINTER_HOST = 1,
    NCCL_POINTER_CUDA = 2,
    NCCL_POINTER_DMABUF = 4,
};

/* How a net plugin starts and stops profiler events of its own. */
typedef enum nccl_result nccl_profiler_callback(void **event, int action, void *profiler_handle,
                                                int64_t plugin_id, void *data);

struct nccl_net_config {
    int traffic_class;
};

/* For transports that move data from the GPU's side. */
struct nccl_device_handle {
    int type;
    int version;
    void *handle;
    size_t size;
    int needs_proxy_progress;
};

struct nccl_net_concurrency {
    int32_t max_peers;
    int32_t min_peers;
    int32_t max_flows_per_peer;
    int32_t min_flows_per_peer;
};

struct nccl_net_attributes {
    struct nccl_net_concurrency send;
    struct nccl_net_concurrency receive;
    uint32_t operations;
    uint32_t algorithms;
    uint32_t protocols;
};

/* The physical devices that a fused one is made of. */
#define NCCL_FUSED_DEVICES_V10 4
#define NCCL_FUSED_DEVICES_V12 8

struct nccl_fusion_v10 {
    int count;
    int devices[NCCL_FUSED_DEVICES_V10];
};

struct nccl_fusion_v12 {
    int count;
    int devices[NCCL_FUSED_DEVICES_V12];
};

/* The members that all versions' properties begin with. */
#define NCCL_PROPERTIES_HEAD                                    \
    const char *name;                                           \
    const char *pci_path; /* NULL for a virtual interface */    \
    uint64_t guid;                                              \
    int pointer_support; /* a mask of enum nccl_pointer_type */ \
    int registration_is_global;                                 \
    int force_flush;                                            \
    int speed_mbps;                                             \
    int port;                                                   \
    float latency_us;                                           \
    int max_connections;                                        \
    int max_receives; /* the buffers of one grouped receive */  \
    int device_type;  /* 0 where the host moves the data */     \
    int device_version

struct nccl_properties_v10 {
    NCCL_PROPERTIES_HEAD;
    struct nccl_fusion_v10 fusion;
    size_t max_p2p_bytes;
    size_t max_collective_bytes;
};

struct nccl_properties_v11 {
    NCCL_PROPERTIES_HEAD;
    struct nccl_fusion_v10 fusion;
    size_t max_p2p_bytes;
    size_t max_collective_bytes;
    int max_multi_requests;
};

struct nccl_properties_v12 {
    NCCL_PROPERTIES_HEAD;
    struct nccl_fusion_v12 fusion;
    size_t max_p2p_bytes;
    size_t max_collective_bytes;
    int max_multi_requests;
    int16_t rail;
    int16_t plane;
};

typedef enum nccl_result nccl_isend(void *sender, void *data, size_t size, int tag, void *memory,
                                    void *profiler_handle, void **request);

/*
 * The calls on connections, which are the same in all versions and lie together in each table.
 * No call may block. Those marked optional may be NULL.
 */
struct nccl_net_io {
    /* Leaves `*receiver` NULL until the peer has connected; NCCL calls again. */
    enum nccl_result (*accept)(void *listener, void **receiver,
                               struct nccl_device_handle **device_handle);
    enum nccl_result (*register_memory)(void *connection, void *data, size_t size, int type,
                                        void **memory);
    /* Optional. NCCL closes `fd` afterwards. */
    enum nccl_result (*register_dmabuf)(void *connection, void *data, size_t size, int type,
                                        uint64_t offset, int fd, void **memory);
    enum nccl_result (*deregister_memory)(void *connection, void *memory);
    /* For these two, a NULL `*request` means "not now"; NCCL offers the same again. */
    nccl_isend *isend;
    enum nccl_result (*irecv)(void *receiver, int count, void **data, size_t *sizes, int *tags,
                              void **memories, void **profiler_handles, void **request);
    /* Here, a NULL `*request` means "finished". */
    enum nccl_result (*iflush)(void *receiver, int count, void **data, int *sizes, void **memories,
                               void **request);
    /* `sizes` may be NULL. A request that was done is never tested again. */
    enum nccl_result (*test)(void *request, int *done, int *sizes);
    enum nccl_result (*close_send)(void *sender);
    enum nccl_result (*close_receive)(void *receiver);
    enum nccl_result (*close_listen)(void *listener);
    /* Both optional. */
    enum nccl_result (*get_device_memory)(void *connection, void *memory, void **device_memory);
    enum nccl_result (*irecv_consumed)(void *receiver, int count, void *request);
};

struct nccl_net_v10 {
    const char *name;
    enum nccl_result (*init)(nccl_logger *logger, nccl_profiler_callback *profiler);
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*get_properties)(int device, struct nccl_properties_v10 *properties);
    enum nccl_result (*listen)(int device, void *handle, void **listener);
    enum nccl_result (*connect)(int device, struct nccl_net_config *config, void *handle,
                                void **sender, struct nccl_device_handle **device_handle);
    struct nccl_net_io io;
    enum nccl_result (*fuse_devices)(int *device, struct nccl_fusion_v10 *fusion); /* optional */
};

struct nccl_net_v11 {
    const char *name;
    enum nccl_result (*init)(void **context, uint64_t communicator, struct nccl_net_config *config,
                             nccl_logger *logger, nccl_profiler_callback *profiler);
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*get_properties)(int device, struct nccl_properties_v11 *properties);
    enum nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    enum nccl_result (*connect)(void *context, int device, void *handle, void **sender,
                                struct nccl_device_handle **device_handle);
    struct nccl_net_io io;
    enum nccl_result (*fuse_devices)(int *device, struct nccl_fusion_v10 *fusion); /* optional */
    enum nccl_result (*finalize)(void *context);
    /* Optional. */
    enum nccl_result (*set_attributes)(void *context, struct nccl_net_attributes *attributes);
};

struct nccl_net_v12 {
    const char *name;
    enum nccl_result (*init)(void **context, uint64_t communicator, struct nccl_net_config *config,
                             nccl_logger *logger, nccl_profiler_callback *profiler);
    enum nccl_result (*devices)(int *count);
    enum nccl_result (*get_properties)(int device, struct nccl_properties_v12 *properties);
    enum nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    enum nccl_result (*connect)(void *context, int device, void *handle, void **sender,
                                struct nccl_device_handle **device_handle);
    struct nccl_net_io io;
    enum nccl_result (*fuse_devices)(int *device, struct nccl_fusion_v12 *fusion); /* optional */
    enum nccl_result (*finalize)(void *context);
    /* Optional. */
    enum nccl_result (*set_attributes)(void *context, struct nccl_net_attributes *attributes);
};
