/* What the model keeps of a job. Private to this folder. */
#pragma once

#include "common/base/array.h"
#include "common/base/random.h"
#include "tests/support/training/job.h"

#include <stdio.h>
#include <stdlib.h>

/* What a rank's collectives may be among. */
enum model_role {
    IN_WORLD,
    IN_TENSOR,
    IN_DATA,
    IN_EXPERTS,
    WITH_PREVIOUS, /* these two share the pipeline's communicator */
    WITH_NEXT,
    MODEL_ROLES,
};

/* The counts are of chunks, as in struct page_peer. */
struct model_connection {
    struct model_seat *from;
    struct model_seat *to;
    const struct model_connection *upstream; /* that brings what a ring passes on; or NULL */
    uint16_t channel;
    double slowness;
    struct page_peer *sender; /* NULL until it is used */
    struct page_peer *receiver;

    uint32_t finished; /* in earlier collectives */
    uint32_t launched; /* by the receiver */
    uint32_t offered;
    uint32_t completed;
    uint32_t posted;
    uint32_t arrived;
    uint32_t consumed;
    uint64_t finished_bytes;
    uint64_t counted_bytes; /* in the sender's page */
};

struct model_connections {
    struct model_connection **items;
    size_t count;
    size_t capacity;
};

/* Ranks that do collectives together. It is in one at a time. */
struct model_group {
    struct model_seat **seats;
    uint32_t size;
    bool is_ring; /* else its ranks send to each other directly */
    struct model_connection *connections;
    size_t connection_count;

    uint32_t begun_count;
    int64_t start_ns; /* when the latest rank began */
    int64_t end_ns;   /* NEVER_NS until all have */
    int64_t held_ns;
    int64_t settled_ns; /* as of when the counts of its connections are */
};

/* A rank's place in a group. */
struct model_seat {
    struct model_rank *rank;
    struct model_group *group; /* NULL where the rank has no such role */
    uint64_t communicator;
    uint32_t communicator_size;
    uint32_t number; /* in the communicator */
    struct page_slot *slot;
    struct model_connections out;
    struct model_connections in;
    const struct model_operation *running; /* that its GPU is in; or NULL */
    uint64_t begun_count;
};

/* Some computing, and then a collective. */
struct model_operation {
    int64_t cpu_ns;
    int64_t gpu_ns;
    uint32_t needs; /* the computing waits for the collective so many back; 0 for none */
    enum model_role role;
    enum collective_kind kind;
    uint64_t bytes;
    bool sends;
    bool receives;

    int64_t launched_ns;
    int64_t computed_ns; /* 0 until it is known */
    int64_t ended_ns;
};

enum model_life {
    LIFE_UNBORN,
    LIFE_RUNNING,
    LIFE_EXITING,
    LIFE_ENDED,
};

struct model_rank {
    struct model_job *job;
    uint32_t number;
    uint32_t host;
    uint32_t gpu;
    uint32_t stage;
    struct page *page;
    struct model_seat seats[MODEL_ROLES];
    struct random random;
    double slowness;

    enum model_life life;
    enum model_fault fault;
    int64_t wake_ns; /* it does nothing before this, unless a group of its own moves */
    bool is_queued;
    bool has_rung; /* whoever answers clears this */

    /* Its present step. */
    uint64_t step;
    int64_t step_ns;    /* when that began, or its life next changes */
    int64_t resumed_ns; /* when it last got over a fault */
    struct model_operation *operations;
    size_t operation_count;
    size_t operation_capacity;
    size_t launched_count;
    size_t ended_count;
};

struct model_step {
    enum model_break kind;
    int64_t length_ns;
    bool is_last;
};

struct model_job {
    struct model_spec spec;
    const int64_t *offsets_ns;
    struct random random;
    int64_t now_ns;
    struct model_rank *ranks;
    uint32_t rank_count;
    uint32_t ended_count;
    bool has_had_faults;
    struct model_group *groups;
    size_t group_count;
    struct model_rank **queue;
    size_t queue_count;

    /* Each step ends in a collective of all ranks, so none is more than one step ahead. */
    struct model_step steps[2];
    uint64_t step_count;
    struct model_step wanted_break;
    int64_t next_break_ns;
    int64_t evaluating_until_ns;
    int64_t ends_ns;
};

static inline void *model_check(void *memory)
{
    if (memory)
        return memory;
    fputs("the model of training jobs is out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static inline int64_t model_scale(int64_t time_ns, double factor)
{
    return (int64_t)((double)time_ns * factor);
}

static inline double model_between(struct random *random, double least, double most)
{
    return least + (most - least) * random_uniform(random);
}

static inline int64_t model_host_time_ns(const struct model_rank *rank, int64_t time_ns)
{
    return time_ns + rank->job->offsets_ns[rank->host];
}

/* Whether its proxy thread runs. */
static inline bool model_is_awake(const struct model_rank *rank)
{
    return rank->life == LIFE_RUNNING && rank->fault != MODEL_STOPPED;
}

static inline bool model_is_large(const struct model_operation *operation)
{
    return operation->bytes >= PAGE_SMALL_BYTES;
}

static inline uint32_t model_chunks(const struct model_operation *operation)
{
    return model_is_large(operation) ? 32 : 4;
}

/* What each of the sender's connections carries of a collective. */
static inline uint64_t model_connection_bytes(const struct model_seat *sender,
                                              const struct model_operation *operation)
{
    return operation->bytes / sender->out.count;
}

static inline uint32_t model_nic(const struct model_rank *rank)
{
    return rank->gpu % rank->job->spec.nics;
}
