#include "testbed/gpu/workload.h"

#include "common/base/array.h"
#include "testbed/training/rank.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Elements checked in each timed collective: few enough to cost nothing beside it. */
#define SAMPLES 256

/*
 * A rank that waits for a collective wakes this often, to look for a failure. How late it wakes
 * also shows how NCCL's proxy fares, whose own sleeps cannot be seen.
 */
#define WAIT_NAP_NS (500 * MICROSECOND_NS)

/* A rehearsal measures no lateness, and runs for long. */
#define REHEARSAL_WAIT_NAP_NS (20 * MILLISECOND_NS)

struct ending {
    sem_t has_come;
    int64_t time_ns;
};

struct run {
    const struct training *training;
    const struct scenario_job *job;
    struct device device;
    struct ending *endings; /* for each step */
    /* SAMPLES for each step, and then as many zeros. Pinned, so that copies do not block. */
    uint32_t *samples;
};

struct spacing {
    size_t count;
    size_t stride;
};

static struct spacing sample_spacing(const struct part *part)
{
    const size_t elements = expected_output_count(part);

    if (elements <= SAMPLES)
        return (struct spacing){elements, 1};
    return (struct spacing){SAMPLES, (elements - 1) / (SAMPLES - 1)};
}

static bool compare(const struct run *run, size_t index, const uint32_t *values,
                    struct spacing spacing, struct error *error)
{
    const struct step *step = &run->job->steps[index];
    const struct part part = device_part(&run->device, step);
    const uint32_t *ranks = device_group(&run->device, step)->ranks;

    for (size_t i = 0; i < spacing.count; i++) {
        const uint32_t expected = expected_output(&part, ranks, i * spacing.stride);

        if (values[i] != expected)
            return error_set(error, "step %zu (%s): element %zu is %" PRIu32 ", not %" PRIu32,
                             index + 1, collective_name(part.kind), i * spacing.stride, values[i],
                             expected);
    }
    return true;
}

static bool takes_part(const void *state, size_t index)
{
    const struct run *run = state;

    return device_group(&run->device, &run->job->steps[index]) != NULL;
}

/* This also makes NCCL connect, which it does on first use. */
static bool check_whole(const struct run *run, size_t index, struct error *error)
{
    const struct step *step = &run->job->steps[index];
    const struct device_group *group = device_group(&run->device, step);
    const struct part part = device_part(&run->device, step);
    const struct spacing all = {expected_output_count(&part), 1};
    uint32_t *values = array_create(all.count, sizeof *values);

    if (!values)
        return error_no_memory(error);

    const bool is_right =
        CUDA_OK(cudaMemsetAsync(group->output, 0, step->bytes, group->stream), error) &&
        device_enqueue(&run->device, group, &part, error) &&
        CUDA_OK(cudaStreamSynchronize(group->stream), error) &&
        CUDA_OK(
            cudaMemcpy(values, group->output, all.count * sizeof *values, cudaMemcpyDeviceToHost),
            error) &&
        compare(run, index, values, all, error);

    free(values);
    return is_right;
}

static bool repeats_earlier_step(const struct scenario_job *job, const struct step *step)
{
    for (const struct step *earlier = job->steps; earlier < step; earlier++) {
        if (earlier->type == STEP_COLLECTIVE && earlier->traffic == step->traffic &&
            earlier->bytes == step->bytes)
            return true;
    }
    return false;
}

static bool prepare(struct run *run, struct error *error)
{
    const size_t count = run->job->step_count;
    const size_t sample_bytes = (count + 1) * SAMPLES * sizeof *run->samples;

    run->endings = array_create(count, sizeof *run->endings);
    if (!run->endings)
        return error_no_memory(error);
    if (!CUDA_OK(cudaMallocHost((void **)&run->samples, sample_bytes), error))
        return false;
    memset(run->samples, 0, sample_bytes);
    for (size_t i = 0; i < count; i++) {
        sem_init(&run->endings[i].has_come, 0, 0);
        if (takes_part(run, i) && !repeats_earlier_step(run->job, &run->job->steps[i]) &&
            !check_whole(run, i, error))
            return false;
    }
    return true;
}

static void note_ending(void *argument)
{
    struct ending *ending = argument;

    ending->time_ns = clock_now_ns();
    sem_post(&ending->has_come);
}

static bool enqueue(void *state, size_t index, struct collective_call call, struct error *error)
{
    const struct run *run = state;
    const struct step *step = &run->job->steps[index];
    const struct device_group *group = device_group(&run->device, step);
    const struct part part = device_part(&run->device, step);
    const struct part called = {call.kind, part.position, part.size, call.bytes};
    const struct spacing spacing = sample_spacing(&part);
    const uint32_t *zeros = run->samples + run->job->step_count * SAMPLES;
    const size_t width = sizeof *group->output;
    const size_t pitch = spacing.stride * width;

    return (spacing.count == 0 ||
            CUDA_OK(cudaMemcpy2DAsync(group->output, pitch, zeros, width, width, spacing.count,
                                      cudaMemcpyHostToDevice, group->stream),
                    error)) &&
           device_enqueue(&run->device, group, &called, error) &&
           (spacing.count == 0 ||
            CUDA_OK(cudaMemcpy2DAsync(run->samples + index * SAMPLES, width, group->output, pitch,
                                      width, spacing.count, cudaMemcpyDeviceToHost, group->stream),
                    error)) &&
           CUDA_OK(cudaLaunchHostFunc(group->stream, note_ending, &run->endings[index]), error);
}

static bool await(void *state, size_t index, int64_t *done_ns, struct error *error)
{
    const struct run *run = state;
    const struct step *step = &run->job->steps[index];
    const struct part part = device_part(&run->device, step);
    struct ending *ending = &run->endings[index];
    const int64_t nap_ns =
        shared_state_of(run->training)->is_rehearsal ? REHEARSAL_WAIT_NAP_NS : WAIT_NAP_NS;

    for (;;) {
        const int64_t due_ns = clock_now_ns() + nap_ns;
        const struct timespec due = clock_timespec(due_ns);

        if (sem_clockwait(&ending->has_come, CLOCK_MONOTONIC, &due) == 0)
            break;
        rank_note_wakeup(run->training, due_ns);
        if (!device_check_group(device_group(&run->device, step), error))
            return false;
    }
    *done_ns = ending->time_ns;
    return compare(run, index, run->samples + index * SAMPLES, sample_spacing(&part), error);
}

static bool vote(void *state, bool *answer, struct error *error)
{
    const struct run *run = state;

    return device_any(&run->device, answer, error);
}

static bool train(struct run *run, const struct workload *workload, struct error *error)
{
    const struct collectives collectives = {run, takes_part, enqueue, await,
                                            workload->is_supervised ? NULL : vote};
    bool ignored = false;

    if (!workload->is_supervised) {
        /* The scenario's time begins once every rank is ready. */
        if (!vote(run, &ignored, error))
            return false;
        training_start(workload->training, clock_now_ns());
        training_release(workload->training);
    }
    return rank_train(run->training, workload->rank, &collectives, error);
}

bool workload_run(const struct workload *workload, struct error *error)
{
    struct run run = {workload->training, .job = training_script(workload->training)};

    if (run.job->access_count > 0 && !workload->is_supervised)
        return error_set(error, "job \"%s\" reads or writes storage, which only sim and testbed do",
                         run.job->name);

    const bool has_run = device_open(&run.device, run.job, workload->rank, &workload->id, error) &&
                         prepare(&run, error) && train(&run, workload, error);

    device_close(&run.device, !has_run);
    if (run.samples)
        cudaFreeHost(run.samples);
    free(run.endings);
    return has_run;
}
