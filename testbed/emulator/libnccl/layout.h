/*
 * Where the members of NCCL's private structs lie in the loaded release, as its debug information
 * has it. `layout` is filled before main(), and is constant from then on.
 */
#pragma once

#include "common/base/error.h"

#include <libelf.h>
#include <stddef.h>
#include <stdint.h>

struct member {
    size_t first_bit;
    size_t bits;
};

extern struct layout {
    int release; /* as ncclGetVersion() gives it */
    struct {
        struct member whole, comm, channel_mask, storage_type, work_mask, work_buffer;
    } launch;
    struct {
        struct member whole, next_jump, next_extends, work_type, function, base, offsets;
    } batch;
    struct {
        struct member whole, first_channel, last_channel, root, input, output;
        struct member is_registered, is_alone_on_host, is_profiled;
        struct member count[3],
            chunk_grains[3]; /* on the first, each middle and the last channel */
    } collective;
    struct {
        struct member whole, channels, first_channel, is_profiled;
        struct message_layout {
            struct member data, bytes, peer, parts, chunk, is_ll, is_registered;
        } send, receive;
    } p2p;
    /* All zero in a release that does not merge broadcasts. */
    struct {
        struct member whole, depth, chunk_bytes, input, output, bytes, done_bytes;
    } broadcast;
    struct {
        struct member rank, ranks, buffer_bytes, abort_flag, channels, started, completed;
    } comm;
    struct {
        struct member whole, peers, previous, next, position, ring, parent, children, work_count;
    } channel;
    struct {
        struct member send, receive;
    } peer;
    struct {
        struct member whole, buffers, tail, head, flags, step_bytes, fifo, step;
    } connection;
    struct {
        struct member whole, mode, offset, size;
    } fifo;
    struct member stamps;
} layout;

bool layout_read(Elf *elf, int release, struct error *error);

static inline size_t member_bytes(struct member member)
{
    return member.bits / 8;
}

static inline void *member_address(const void *object, struct member member)
{
    return (char *)object + member.first_bit / 8;
}

static inline void *member_pointer(const void *object, struct member member)
{
    return *(void **)member_address(object, member);
}

/* For an integer or a bit field. Those of 32 bits are taken as signed. */
int64_t member_value(const void *object, struct member member);
