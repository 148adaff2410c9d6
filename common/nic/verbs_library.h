/*
 * libibverbs, opened at run time so that the plugin and the agent start on hosts without it. The
 * calls of the data path are not here: the header inlines them as calls through the device's
 * context.
 */
#pragma once

#include "common/base/error.h"

#include <infiniband/verbs.h>

/* What a caller opens the library for, which decides the functions that it must have. */
enum verbs_use {
    VERBS_FOR_EVENTS = 1, /* watching ports go up and down */
    VERBS_FOR_DATA = 2,   /* registering memory and driving queue pairs */
};

struct verbs_library {
    __typeof__(ibv_get_device_list) *get_device_list;
    __typeof__(ibv_free_device_list) *free_device_list;
    __typeof__(ibv_open_device) *open_device;
    __typeof__(ibv_close_device) *close_device;
    __typeof__(ibv_query_device) *query_device;
    /* The exported function fills a prefix of the structure, so zero it first. */
    int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
    __typeof__(ibv_get_async_event) *get_async_event;
    __typeof__(ibv_ack_async_event) *ack_async_event;
    __typeof__(ibv_query_gid) *query_gid;
    __typeof__(ibv_alloc_pd) *alloc_pd;
    __typeof__(ibv_dealloc_pd) *dealloc_pd;
    __typeof__(ibv_reg_mr) *reg_mr;
    __typeof__(ibv_dereg_mr) *dereg_mr;
    __typeof__(ibv_create_cq) *create_cq;
    __typeof__(ibv_destroy_cq) *destroy_cq;
    __typeof__(ibv_create_qp) *create_qp;
    __typeof__(ibv_modify_qp) *modify_qp;
    __typeof__(ibv_destroy_qp) *destroy_qp;
    __typeof__(ibv_wc_status_str) *wc_status_str;
    __typeof__(ibv_fork_init) *fork_init;

    /* NULL in older releases. */
    __typeof__(ibv_reg_mr_iova2) *reg_mr_iova2;
    __typeof__(ibv_reg_dmabuf_mr) *reg_dmabuf_mr;
    __typeof__(ibv_is_fork_initialized) *is_fork_initialized;
    __typeof__(ibv_query_ece) *query_ece;
    __typeof__(ibv_set_ece) *set_ece;
};

/*
 * Opens libibverbs.so.1, or TACTUS_VERBS_LIBRARY. For VERBS_FOR_DATA, it also makes the library
 * safe against fork(). The library is never closed: the job may be using it too, and its providers
 * are not written to be unloaded.
 */
bool verbs_library_open(struct verbs_library *library, enum verbs_use use, struct error *error);
