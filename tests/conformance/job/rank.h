/* This process as one rank of the job: its communicators, and what it has launched on them. */
#pragma once

#include <nccl.h>
#include <stdbool.h>
#include <stdint.h>

/* Ends the process unless a call of CUDA's or NCCL's succeeds. */
#define MUST(call) must_succeed((int)(call), #call)

struct team {
    ncclComm_t comm; /* NULL if there is none */
    cudaStream_t stream;
    int rank;
    int size;
};

struct rank {
    const char *meeting; /* a path that all ranks can read, for NCCL's unique ids */
    int meetings;
    int traffic_class;
    bool registers_buffers;

    struct team world;
    struct team child;
    struct team *current;

    /* As Tactus should count them. Any thread may add. */
    int64_t collectives;
    int64_t collective_bytes;
};

/* Keeps standard output for report(). NCCL's log, which would go there, goes to standard error. */
void report_start(void);
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void must_succeed(int result, const char *call);

/* Each of these is a collective call. */
void rank_join_world(struct rank *rank);
void rank_split(struct rank *rank, int colors);
void team_leave(struct team *team);

void rank_count(struct rank *rank, int64_t collectives, int64_t bytes);

/* What the emulated GPU has given to the network so far. */
uint64_t rank_sent_bytes(void);
