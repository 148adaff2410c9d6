/* An event is the position in a stream where it was last recorded. */
#pragma once

#include <driver_types.h>

cudaError_t event_record(cudaEvent_t event, cudaStream_t stream);

/* Holds what is submitted to the stream from now on until the event's position has passed. */
cudaError_t event_precede(cudaStream_t stream, cudaEvent_t event);

/* Keeps it past cudaEventDestroy(), for a task or a graph that names it. Returns the event. */
cudaEvent_t event_retain(cudaEvent_t event);
cudaError_t event_release(cudaEvent_t event);
