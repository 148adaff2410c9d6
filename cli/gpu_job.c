/*
 * `tactus-gpu-job`: one rank of a scenario's job, on a GPU. It is a program of its own so that
 * `tactus` needs neither CUDA nor NCCL.
 */
#include "cli/command.h"
#include "common/base/units.h"
#include "common/json/json.h"
#include "sim/scenario/job.h"
#include "sim/scenario/read.h"
#include "testbed/gpu/workload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How long the other ranks wait for rank 0, which may be queued behind a slow launcher. */
#define MEETING_PATIENCE_NS (120 * SECOND_NS)
#define MEETING_POLL_NS (20 * MILLISECOND_NS)

static const struct command command = {
    .name = "tactus-gpu-job",
    .is_program = true,
    .usage = "SCENARIO --job NAME --meet FILE [--rank N]",
    .summary = "Run one rank of a scenario's job through NCCL, and check every result",
    .details = "Start it once for each rank, under `tactus run` to coordinate it. Rank 0 prints\n"
               "the job's times as JSON.",
};

struct call {
    const char *job;
    const char *meet;
    const char *rank;
    const char *gpu;
    const char *seed;
    const char *shared;
};

/* The name appears only once the file is whole. */
static bool publish_id(const char *path, ncclUniqueId *id, struct error *error)
{
    char partial[PATH_MAX];

    if (!NCCL_OK(ncclGetUniqueId(id), error))
        return false;
    snprintf(partial, sizeof partial, "%s.%d", path, getpid());

    FILE *stream = fopen(partial, "wxe");

    if (!stream)
        return error_set(error, "cannot write %s: %s", partial, strerror(errno));

    const bool is_written = fwrite(id, sizeof *id, 1, stream) == 1;
    const bool is_published = fclose(stream) == 0 && is_written && link(partial, path) == 0;

    if (!is_published)
        error_format(error, "cannot write %s: %s; --meet takes a new file", path, strerror(errno));
    unlink(partial);
    return is_published;
}

static bool await_id(const char *path, ncclUniqueId *id, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + MEETING_PATIENCE_NS;
    FILE *stream;

    while (!(stream = fopen(path, "re"))) {
        if (errno != ENOENT || clock_now_ns() > deadline_ns)
            return error_set(error, "cannot read %s, which rank 0 writes: %s", path,
                             strerror(errno));
        clock_sleep_until(clock_now_ns() + MEETING_POLL_NS);
    }

    const bool is_whole = fread(id, sizeof *id, 1, stream) == 1 && fgetc(stream) == EOF;

    fclose(stream);
    return is_whole || error_set(error, "rank 0 did not write %s; --meet takes a new file", path);
}

static const char *launcher_rank(void)
{
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", NULL};

    for (const char *const *name = names; *name; name++) {
        if (getenv(*name))
            return getenv(*name);
    }
    return NULL;
}

static bool find_place(struct workload *workload, const struct call *call, struct error *error)
{
    struct training *training = workload->training;
    const struct scenario *scenario = training->scenario;
    uint64_t rank;

    while (training->index < scenario->job_count &&
           strcmp(scenario->jobs[training->index].name, call->job) != 0)
        training->index++;
    if (training->index == scenario->job_count)
        return error_set(error, "the scenario has no job \"%s\"", call->job);
    if (!units_parse_count(call->rank, 0, job_rank_count(training_script(training)) - 1, &rank,
                           error))
        return error_wrap(error, "the rank: ");
    workload->rank = (uint32_t)rank;
    return units_parse_count(call->seed, 0, UINT64_MAX, &training->seed, error) ||
           error_wrap(error, "--seed: ");
}

static bool open_shared_state(struct training *training, const char *given, struct error *error)
{
    uint64_t fd;

    if (!given)
        return training_create(training, 1, NULL) || error_no_memory(error);
    return (units_parse_count(given, 0, INT_MAX, &fd, error) &&
            training_attach(training, (int)fd, error)) ||
           error_wrap(error, "--shared-state: ");
}

static bool choose_gpu(const struct workload *workload, const char *chosen, struct error *error)
{
    uint64_t gpu = workload->rank % training_script(workload->training)->gpus_per_host;
    int count = 0;

    if (!CUDA_OK(cudaGetDeviceCount(&count), error))
        return error_wrap(error, "this needs an NVIDIA GPU and its driver: ");
    if (chosen && !units_parse_count(chosen, 0, (uint64_t)count - 1, &gpu, error))
        return error_wrap(error, "--gpu: ");
    /* A launcher may show each rank only its own. */
    return CUDA_OK(cudaSetDevice((int)gpu % count), error);
}

static bool print_result(const struct job_result *result, struct error *error)
{
    struct json json;

    json_start(&json, stdout);
    json_string(&json, "name", result->name);
    json_count(&json, "iterations", result->iterations);
    json_number(&json, "iteration_s", result->iteration_s);
    json_number(&json, "comm_s", result->comm_s);
    return json_finish(&json, error);
}

static bool run_rank(struct training *training, const struct call *call, struct error *error)
{
    struct workload workload = {training, .is_supervised = call->shared != NULL};

    if (!find_place(&workload, call, error) || !open_shared_state(training, call->shared, error) ||
        !choose_gpu(&workload, call->gpu, error))
        return false;
    if (workload.rank > 0)
        return await_id(call->meet, &workload.id, error) && workload_run(&workload, error);
    if (!publish_id(call->meet, &workload.id, error))
        return false;

    const bool has_run = workload_run(&workload, error);
    const struct training_measures measures = training_measure(training);

    unlink(call->meet);
    return has_run && (workload.is_supervised || print_result(&measures.result, error));
}

int main(int argc, char **argv)
{
    struct call call = {.rank = launcher_rank(), .seed = "1"};
    const struct flag flags[] = {
        {"job", "NAME", "which of the scenario's jobs", &call.job},
        {"meet", "FILE", "a new file that all ranks can read, for NCCL's unique id", &call.meet},
        {"rank", "N", "else taken from torchrun, Open MPI or Slurm", &call.rank},
        {"gpu", "N", "else the rank's place on its host", &call.gpu},
        {"seed", "N", "of the start and the jitter (default 1)", &call.seed},
        {"shared-state", "FD", "given by `tactus testbed`, which starts and measures the job",
         &call.shared},
        {0},
    };
    struct operands operands;
    struct scenario scenario = {0};
    struct training training = {.scenario = &scenario};
    struct error error;

    command_begin();
    command_parse(&command, flags, argc, argv, &operands);
    if (operands.count != 1 || !call.job || !call.meet || !call.rank)
        return command_wrong_call(&command, "give a scenario, --job, --meet and --rank");

    const bool has_run =
        scenario_load(&scenario, operands.words[0], &error) && run_rank(&training, &call, &error);

    training_clear(&training);
    scenario_clear(&scenario);
    return command_end(has_run ? EXIT_SUCCESS : command_failed(&error));
}
