/* How the testbed is to run: its ranks, their transport, and what is recorded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rank_kind {
    RANKS_NCCL,    /* tactus-gpu-job, with real NCCL on the emulated GPU */
    RANKS_STANDIN, /* our own imitation of NCCL's calls to a plugin */
};

static inline const char *rank_kind_name(enum rank_kind kind)
{
    return kind == RANKS_NCCL ? "nccl" : "stand-in";
}

enum rank_transport {
    RANK_TRANSPORT_NCCL,    /* NCCL's Socket transport; under stand-ins, the stand-in vendor's */
    RANK_TRANSPORT_TCP,     /* the plugin's own */
    RANK_TRANSPORT_WRAPPED, /* the stand-in vendor's plugin, wrapped by ours */
};

struct rank_options {
    enum rank_kind kind;
    enum rank_transport transport;
    uint32_t channels;    /* rings of each communicator, at most NCCL_CHANNELS; 0 for the default */
    uint32_t chunk_bytes; /* the largest send, a multiple of 4; 0 for the default */
    bool is_quiet;        /* drop the plugins' warnings */
    const char *plugin_path;
    const char *vendor_path;
    const char *gpu_job_path; /* these two only for RANKS_NCCL */
    const char *emulator_path;
};

/* The value of TACTUS_TRANSPORT. */
static inline const char *rank_transport_setting(const struct rank_options *options)
{
    if (options->transport == RANK_TRANSPORT_WRAPPED)
        return options->vendor_path;
    return options->transport == RANK_TRANSPORT_TCP ? "tcp" : "nccl";
}

/* In place of a policy: no scheduler and no agents. */
#define TESTBED_NO_SCHEDULER "none"

#define TESTBED_MAX_PARALLEL 64

/* What goes wrong in a run, beside the scenario's disturbances. */
enum testbed_fault {
    TESTBED_FAULT_NONE,
    TESTBED_FAULT_NO_ICMP,        /* switches answer no probe */
    TESTBED_FAULT_REHASH,         /* they all change their hash, a third of the way through */
    TESTBED_FAULT_KILL_SCHEDULER, /* as soon as it has ordered a move, and for good */
};

struct testbed_options {
    const char *program;     /* the `tactus` command */
    const char *fabric_path; /* what the scheduler is told: as a rule the scenario; or NULL */
    struct rank_options ranks;
    const char *record_path; /* or NULL */
    const char *watch_path;  /* or NULL; see watcher.h */
    bool never_steers;
    enum testbed_fault fault;
    bool reads_nics;
    bool scrapes_switches;   /* by their names in the scenario */
    const char *limited_job; /* or NULL */
    uint64_t limit_bps;
    uint32_t parallel;    /* runs side by side, each on a network of its own */
    bool keeps_timelines; /* of each policy's first run, for a report */
    /* For a rehearsal's scheduler: the values of its flags, each of which may be NULL. */
    const char *mode;
    const char *keys;
    const char *http;
    const char *metrics_token;
    /* Told how many runs have ended, those of each job alone included. */
    void (*report_progress)(size_t done, size_t total);
};
