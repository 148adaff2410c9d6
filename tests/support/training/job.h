/*
 * A model of a training job, whose ranks write their pages as the plugin would. Each rank has a CPU
 * that launches, a stream that computes, and a stream that runs its collectives in order.
 *
 * The same spec always gives the same job. All of the model exits when memory runs out.
 */
#pragma once

#include "common/base/clock.h"
#include "common/gate/page.h"

#define MODEL_NIC_BPS 100e9

enum model_shape {
    MODEL_DATA,     /* all-reduces of gradient buckets */
    MODEL_SHARDED,  /* all-gathers and reduce-scatters for each layer */
    MODEL_PIPELINE, /* 1F1B. A host is a tensor group, and a stage is some hosts in a row. */
    MODEL_EXPERT,   /* all-to-alls among up to eight ranks, and an all-reduce among all */
    MODEL_SHAPES,
};

struct model_spec {
    const char *name;   /* these two must outlive the job */
    const char *tenant; /* or NULL */
    uint64_t seed;
    enum model_shape shape;
    uint32_t hosts;
    uint32_t gpus;   /* of each host */
    uint32_t nics;   /* of each host: 1, or as many as GPUs */
    uint32_t stages; /* of a pipeline; it divides `hosts` */

    int64_t iteration_ns; /* roughly */
    double network_share; /* of that; 0 for small collectives only */
    bool overlaps;        /* it computes while collectives run */
    bool runs_ahead;      /* the CPU launches a whole step, and only then waits for the GPU */
    bool is_graphed;      /* it replays CUDA graphs, whose launches the plugin does not see */

    double jitter;       /* the deviation of a rank's time to compute a step */
    bool has_hiccups;    /* a heavy tail: slow steps, and pauses of the CPU */
    double speed_spread; /* each GPU is always faster or slower, by up to so much */
    double stage_spread; /* the same for the work of each stage */

    int64_t compile_ns;        /* in its first steps; 0 for a job that starts all at once */
    int64_t break_interval_ns; /* the mean time between breaks of its own; 0 for none */
    int64_t lifetime_ns;       /* 0 for no end */

    bool publishes_events; /* of large collectives, as pacing needs */
    bool hides_progress;   /* it leaves common/gate/progress.h's parts of its pages empty */
};

enum model_break {
    MODEL_NO_BREAK,
    MODEL_CHECKPOINT,        /* all ranks write between two barriers, each at its own speed */
    MODEL_RANK_0_CHECKPOINT, /* the others wait in a barrier, or in their next step */
    MODEL_EVALUATION,
    MODEL_PAUSE, /* of every rank's CPU, as for a new epoch's data */
    MODEL_BREAKS,
};

enum model_fault {
    MODEL_SOUND,
    MODEL_HANGS, /* it launches nothing more */
    MODEL_STOPPED,
    MODEL_GPU_STUCK,  /* it begins no further collective */
    MODEL_MISMATCHES, /* its next collective has twice the size */
    MODEL_KILLED,
};

struct model_job;

/* `offsets_ns` says how far each host's clock is ahead, and must outlive the job. */
struct model_job *model_job_create(const struct model_spec *spec, const int64_t *offsets_ns,
                                   int64_t now_ns);
void model_job_destroy(struct model_job *job);

/* Does all that happens up to this time. The counts of chunks wait for the next function. */
void model_job_advance(struct model_job *job, int64_t now_ns);

/* Brings the counts of chunks in one host's pages up to date. */
void model_job_write_chunks(struct model_job *job, uint32_t host);

/* These take effect at the time that the job has been advanced to. Hosts are the job's own. */
void model_job_take_break(struct model_job *job, enum model_break kind, int64_t length_ns);
void model_job_set_fault(struct model_job *job, uint32_t rank, enum model_fault fault);
void model_job_slow_gpu(struct model_job *job, uint32_t rank, double factor);

/* Connections take `factor` times as long from now on. At INFINITY they move nothing. */
void model_job_slow_nic(struct model_job *job, uint32_t host, uint32_t nic, double factor);
void model_job_slow_path(struct model_job *job, uint32_t from, uint32_t to, double factor);

/* How many steps the furthest rank has begun. */
uint64_t model_job_steps(const struct model_job *job);

bool model_job_has_ended(const struct model_job *job);

/* For a test to spoil. */
struct page *model_job_page(const struct model_job *job, uint32_t rank);
