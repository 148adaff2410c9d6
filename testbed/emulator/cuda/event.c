#include "testbed/emulator/cuda/event.h"

#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "testbed/emulator/cuda/stream.h"
#include "testbed/emulator/process.h"

#include <stdlib.h>

struct CUevent_st {
    int users;
    struct position position;
    struct capture *capture; /* if it was recorded during a capture */
    bool is_timed;
    int64_t passed_ns;
};

static cudaError_t create_with_flags(cudaEvent_t *event, unsigned flags)
{
    *event = allocate(sizeof **event);
    **event = (struct CUevent_st){.users = 1, .is_timed = !(flags & cudaEventDisableTiming)};
    return cudaSuccess;
}

static cudaError_t create(cudaEvent_t *event)
{
    return create_with_flags(event, cudaEventDefault);
}

cudaEvent_t event_retain(cudaEvent_t event)
{
    fetch_and_add(&event->users, 1);
    return event;
}

cudaError_t event_release(cudaEvent_t event)
{
    if (event && fetch_and_add(&event->users, -1) == 1)
        free(event);
    return cudaSuccess;
}

static void run_stamp(void *argument)
{
    cudaEvent_t event = argument;

    event->passed_ns = clock_now_ns();
    event_release(event);
}

cudaError_t event_record(cudaEvent_t event, cudaStream_t stream)
{
    event->capture = stream_capture(stream);
    if (event->is_timed && !event->capture)
        stream_submit(stream, task_create(run_stamp, event_retain(event)));
    event->position = event->capture ? (struct position){0} : stream_end(stream);
    return cudaSuccess;
}

static void run_wait(void *position)
{
    position_await(*(const struct position *)position);
}

cudaError_t event_precede(cudaStream_t stream, cudaEvent_t event)
{
    if (capture_is_active(event->capture))
        stream_join_capture(stream, event->capture);
    else if (stream_capture(stream))
        capture_add(stream_capture(stream), (struct capture_node){.awaited = event_retain(event)});
    else if (!position_has_passed(event->position))
        stream_submit(stream, task_with_copy(run_wait, &event->position, sizeof event->position));
    return cudaSuccess;
}

static cudaError_t query(cudaEvent_t event)
{
    return position_has_passed(event->position) ? cudaSuccess : cudaErrorNotReady;
}

static cudaError_t synchronize(cudaEvent_t event)
{
    position_await(event->position);
    return cudaSuccess;
}

static cudaError_t measure(float *elapsed_ms, cudaEvent_t start, cudaEvent_t end)
{
    if (query(start) != cudaSuccess || query(end) != cudaSuccess)
        return cudaErrorNotReady;
    *elapsed_ms = (float)(1e3 * clock_seconds(end->passed_ns - start->passed_ns));
    return cudaSuccess;
}

EXPORT(cudaEventCreate, create);
EXPORT(cudaEventCreateWithFlags, create_with_flags);
EXPORT(cudaEventDestroy, event_release);
EXPORT(cudaEventRecord, event_record);
EXPORT(cudaStreamWaitEvent, event_precede);
EXPORT(cudaEventQuery, query);
EXPORT(cudaEventSynchronize, synchronize);
EXPORT(cudaEventElapsedTime, measure);
EXPORT(cudaEventElapsedTime_v2, measure);
