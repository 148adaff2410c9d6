/*
 * The handles that we give NCCL for its profiler events. They are packed values, never pointers.
 *
 * With PXN, NCCL hands us the contexts and handles that another process made, so they must make
 * sense in any process. NCCL also keeps using a collective's handle after stopping it, and never
 * stops some events, so a handle must own no memory. Any word at all is safe to decode as a handle.
 */
#pragma once

#include <stdint.h>

/* The low bits of a word that the observer uses. It ignores the rest, which the chain uses. */
#define HANDLE_BITS 46

#define HANDLE_COMMUNICATOR_BITS 7
#define HANDLE_COMMUNICATOR_ID_BITS 36
#define HANDLE_ID_BITS 20
#define HANDLE_VOLUME_BITS 20
#define HANDLE_COLLECTIVE_BITS 8
#define HANDLE_GENERATION_BITS 4
#define HANDLE_CONNECTION_BITS 9
#define HANDLE_STEP_BITS 14

/* An op's `collective` is an index into the active ones, or else one of these. */
#define HANDLE_SMALL 254     /* its collective is too small to report or hold */
#define HANDLE_UNTRACKED 255 /* its collective is unknown, or found no room */

/* In a receive's `steps`: the handle is not the op's, but one of its steps'. */
#define HANDLE_IS_STEP ((1 << HANDLE_STEP_BITS) - 1)

/* Cuts a number to fit a field. */
#define HANDLE_FIELD(number, bits) ((uint64_t)(number) & ((UINT64_C(1) << (bits)) - 1))

enum handle_type {
    HANDLE_NONE,
    HANDLE_CONTEXT,
    HANDLE_GROUP, /* laid out as a context */
    HANDLE_CALL,
    HANDLE_TASK,
    HANDLE_SEND,      /* laid out as an op */
    HANDLE_SEND_STEP, /* likewise */
    HANDLE_RECEIVE,   /* likewise: an op, or one of its steps */
};

union handle {
    void *word;
    struct {
        uint64_t type : 3;
    } any;
    struct {
        uint64_t type : 3;
        /* Its index in the process that made the handle, and how another finds its own rank. */
        uint64_t communicator : HANDLE_COMMUNICATOR_BITS;
        uint64_t id : HANDLE_COMMUNICATOR_ID_BITS;
    } context;
    /* A call of the application's: a collective, a send or a receive. */
    struct {
        uint64_t type : 3;
        uint64_t is_captured : 1; /* in a CUDA graph */
        uint64_t is_counted : 1;  /* already, so its task must not be */
        uint64_t id : 32;         /* of its group of sends and receives */
    } call;
    /* One collective, send or receive of a kernel: enough for another process to relay it. */
    struct {
        uint64_t type : 3;
        uint64_t kind : 3;                    /* COLLECTIVE_KINDS where it is not to be followed */
        uint64_t id : HANDLE_ID_BITS;         /* of its collective */
        uint64_t volume : HANDLE_VOLUME_BITS; /* volume.h; if it is not followed, its kind */
    } task;
    struct {
        uint64_t type : 3;
        uint64_t communicator : HANDLE_COMMUNICATOR_BITS;
        uint64_t collective : HANDLE_COLLECTIVE_BITS; /* its place among the active ones */
        uint64_t generation : HANDLE_GENERATION_BITS; /* of that place; else progress_tag_task() */
        uint64_t connection : HANDLE_CONNECTION_BITS; /* an active send's; else its peer's entry */
        uint64_t is_last_step : 1;
        uint64_t steps : HANDLE_STEP_BITS; /* 0 if there are too many */
    } op;
};

_Static_assert(sizeof(union handle) == sizeof(uint64_t), "a handle is one 64-bit word");
