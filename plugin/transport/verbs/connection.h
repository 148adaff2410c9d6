/*
 * The two ends of a verbs connection.
 *
 * Set-up: the sender greets with its address, the receiver answers with its own, and the sender
 * says when it is ready, since a packet that came before that would be lost for a whole timeout.
 *
 * Each receive sends the peer an offer for each of its buffers. A send is put off until a buffer
 * with its tag has been offered, and is then written straight into the oldest such. It does not
 * wait for the rest of its group, so a rank that is held delays no other rank's bytes.
 *
 * The write's immediate data tells the receiver which buffer is full. Adaptive routing applies only
 * to plain writes, so the whole blocks of a large message go first in one of those, and the
 * immediate data also counts them.
 *
 * Every connection begins with its struct verbs_endpoint.
 */
#pragma once

#include "plugin/transport/host/request.h"
#include "plugin/transport/verbs/endpoint.h"

#include <assert.h>

#define VERBS_PROTOCOL "tactus-verbs/3"

/* Immediate data is the number of blocks, times LABELS, plus the label of the offer. */
#define BLOCK_BYTES 4096
#define LABELS MAX_SENDS

static_assert(MAX_MESSAGE_BYTES / BLOCK_BYTES < UINT32_MAX / LABELS, "blocks must fit");
static_assert(sizeof(struct verbs_introduction) <= GREETING_PAYLOAD_BYTES, "it must fit");

/* The functions that return a result are calls of struct transport, and follow its rules. */

enum nccl_result verbs_sender_connect(struct verbs_port *port, int traffic_class, void *handle,
                                      void **connection);
enum nccl_result verbs_sender_post(void *connection, void *data, size_t size, int tag, void *memory,
                                   void *profiler_handle, void **request);
enum nccl_result verbs_sender_close(void *connection);

/* Takes over the caller's line, unless memory runs out. Other failures wait for the next call. */
void *verbs_receiver_create(struct verbs_port *port, const struct caller *caller);
/* Goes on with the set-up, which is over once `*is_ready` is set. */
enum nccl_result verbs_receiver_answer(void *connection, bool *is_ready);
enum nccl_result verbs_receiver_post(void *connection, int count, void **data, size_t *sizes,
                                     int *tags, void **memories, void **profiler_handles,
                                     void **request);
enum nccl_result verbs_receiver_flush(void *connection, int count, void **data, int *sizes,
                                      void **memories, void **request);
enum nccl_result verbs_receiver_close(void *connection);
