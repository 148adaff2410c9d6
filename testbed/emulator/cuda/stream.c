#include "testbed/emulator/cuda/stream.h"

#include "common/base/atomic.h"
#include "testbed/emulator/cuda/device.h"
#include "testbed/emulator/process.h"

#include <pthread.h>
#include <stdlib.h>

struct CUstream_st {
    cudaStream_t older;
    int device;
    struct capture *capture; /* the last that the stream joined */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task_queue queue;
    uint64_t submitted;
    uint64_t finished;
    bool has_thread;
    bool is_destroyed;
};

static cudaStream_t newest;

static cudaError_t create(cudaStream_t *created)
{
    cudaStream_t stream = allocate(sizeof *stream);

    *stream = (struct CUstream_st){
        .device = device_current(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .queue = STAILQ_HEAD_INITIALIZER(stream->queue),
    };
    while (!compare_and_swap(&newest, &stream->older, stream))
        continue;
    *created = stream;
    return cudaSuccess;
}

/* CUDA has three names for a default stream. */
static cudaStream_t resolve(cudaStream_t stream)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudaStream_t defaults[MAX_GPUS];

    if (stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread)
        return stream;
    pthread_mutex_lock(&lock);
    if (!defaults[device_current()])
        create(&defaults[device_current()]);
    pthread_mutex_unlock(&lock);
    return defaults[device_current()];
}

static void *serve(void *argument)
{
    cudaStream_t stream = argument;

    pthread_setname_np(pthread_self(), "emulated stream");
    pthread_mutex_lock(&stream->lock);
    while (!STAILQ_EMPTY(&stream->queue) || !stream->is_destroyed) {
        struct task *task = STAILQ_FIRST(&stream->queue);

        if (!task) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&stream->queue, link);
        pthread_mutex_unlock(&stream->lock);
        task->run(task->argument);
        free(task);
        pthread_mutex_lock(&stream->lock);
        store_release(&stream->finished, stream->finished + 1);
        pthread_cond_broadcast(&stream->changed);
    }
    stream->has_thread = false;
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

void stream_submit(cudaStream_t stream, struct task *task)
{
    pthread_t thread;

    stream = resolve(stream);
    if (stream_capture(stream)) {
        capture_add(stream->capture, (struct capture_node){.task = task});
        return;
    }
    pthread_mutex_lock(&stream->lock);
    STAILQ_INSERT_TAIL(&stream->queue, task, link);
    store_release(&stream->submitted, stream->submitted + 1);
    if (!stream->has_thread &&
        (pthread_create(&thread, NULL, serve, stream) != 0 || pthread_detach(thread) != 0))
        give_up("cannot start a thread for a stream");
    stream->has_thread = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
}

struct capture *stream_capture(cudaStream_t stream)
{
    stream = resolve(stream);
    return capture_is_active(stream->capture) ? stream->capture : NULL;
}

void stream_join_capture(cudaStream_t stream, struct capture *capture)
{
    resolve(stream)->capture = capture;
}

struct position stream_end(cudaStream_t stream)
{
    stream = resolve(stream);
    return (struct position){stream, load_acquire(&stream->submitted)};
}

bool position_has_passed(struct position position)
{
    return !position.stream || load_acquire(&position.stream->finished) >= position.tasks;
}

void position_await(struct position position)
{
    if (position_has_passed(position))
        return;
    pthread_mutex_lock(&position.stream->lock);
    while (!position_has_passed(position))
        pthread_cond_wait(&position.stream->changed, &position.stream->lock);
    pthread_mutex_unlock(&position.stream->lock);
}

static cudaError_t destroy(cudaStream_t stream)
{
    stream = resolve(stream);
    pthread_mutex_lock(&stream->lock);
    stream->is_destroyed = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    return cudaSuccess;
}

static cudaError_t identify(cudaStream_t stream, unsigned long long *id)
{
    *id = (uintptr_t)resolve(stream);
    return cudaSuccess;
}

static cudaError_t query(cudaStream_t stream)
{
    return position_has_passed(stream_end(stream)) ? cudaSuccess : cudaErrorNotReady;
}

static cudaError_t synchronize(cudaStream_t stream)
{
    position_await(stream_end(stream));
    return cudaSuccess;
}

static cudaError_t synchronize_device(void)
{
    for (cudaStream_t stream = load_acquire(&newest); stream; stream = stream->older) {
        if (stream->device == device_current())
            synchronize(stream);
    }
    return cudaSuccess;
}

static cudaError_t call_in_order(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    stream_submit(stream, task_create(function, argument));
    return cudaSuccess;
}

EXPORT(cudaStreamCreate, create);
EXPORT(cudaStreamCreateWithFlags, create);
EXPORT(cudaStreamCreateWithPriority, create);
EXPORT(cudaStreamDestroy, destroy);
EXPORT(cudaStreamGetId, identify);
EXPORT(cudaStreamQuery, query);
EXPORT(cudaStreamSynchronize, synchronize);
EXPORT(cudaDeviceSynchronize, synchronize_device);
EXPORT(cudaLaunchHostFunc, call_in_order);
