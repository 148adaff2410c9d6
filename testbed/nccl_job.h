/*
 * Launches a job's ranks as a cluster would: `tactus run -- tactus-gpu-job` on each host, with real
 * NCCL on the emulated GPU. For use inside a sandbox.
 */
#pragma once

#include "testbed/network.h"
#include "testbed/options.h"
#include "testbed/training/training.h"

struct nccl_job {
    const char *program; /* the `tactus` command */
    const struct rank_options *options;
    const struct network *network;
    const struct training *training;
};

/*
 * Returns when every rank has ended, or one has failed, and passes on NCCL's warnings meanwhile.
 * In a rehearsal a rank's failure is only noted. Call it in a new process, which must exit when it
 * returns. The ranks die with that process.
 */
bool nccl_job_run(const struct nccl_job *job, struct error *error);

/* Fails, saying why, unless this machine can run NCCL on the emulator. It needs no sandbox. */
bool nccl_job_check_machine(const struct rank_options *options, struct error *error);
