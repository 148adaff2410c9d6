#include "scheduler/recording/recorder.h"

#include "common/base/clock.h"
#include "scheduler/recording/record_writer.h"

#include <pthread.h>
#include <signal.h>

#define FLUSH_INTERVAL_NS (250 * MILLISECOND_NS)
#define CLOSING_PATIENCE_NS (3 * SECOND_NS)

/* About half a minute of 30,000 collectives a second, or the cables of the largest fabrics. */
#define MAX_WAITING_BYTES (64 << 20)

struct recorder {
    struct log *log;
    pthread_t thread;

    /* The appending thread's. */
    uint64_t chapter;

    /* The lock is never held over a write. */
    pthread_mutex_t lock;
    pthread_cond_t closing;
    msgpack_sbuffer waiting;
    bool is_closing;
    bool has_gap;
    uint64_t dropped;

    /* The writing thread's. */
    struct record_writer *writer; /* or NULL, where there is: */
    recorder_reader *reader;
    void *context;
};

/* Returns how many records were lost. */
static uint64_t hand_over(struct recorder *recorder, const msgpack_sbuffer *batch)
{
    if (recorder->writer)
        return record_writer_write(recorder->writer, batch->data, batch->size);
    recorder->reader(recorder->context, (const uint8_t *)batch->data, batch->size);
    return 0;
}

static void *write_until_closed(void *argument)
{
    struct recorder *recorder = argument;
    msgpack_sbuffer spare = {0};

    pthread_mutex_lock(&recorder->lock);
    for (bool is_last = false; !is_last;) {
        const struct timespec due = clock_timespec(clock_now_ns() + FLUSH_INTERVAL_NS);

        if (!recorder->is_closing)
            pthread_cond_clockwait(&recorder->closing, &recorder->lock, CLOCK_MONOTONIC, &due);

        const msgpack_sbuffer batch = recorder->waiting;

        recorder->waiting = spare;
        is_last = recorder->is_closing;
        pthread_mutex_unlock(&recorder->lock);

        const uint64_t lost_count = hand_over(recorder, &batch);

        spare = batch;
        msgpack_sbuffer_clear(&spare);
        pthread_mutex_lock(&recorder->lock);
        recorder->dropped += lost_count;
    }
    pthread_mutex_unlock(&recorder->lock);
    msgpack_sbuffer_destroy(&spare);
    return NULL;
}

static void release(struct recorder *recorder)
{
    record_writer_close(recorder->writer);
    msgpack_sbuffer_destroy(&recorder->waiting);
    free(recorder);
}

/* Starts a recorder like `plan`, whose writer it takes over. */
static struct recorder *start(struct recorder plan, struct error *error)
{
    struct recorder *recorder = error_allocate(sizeof *recorder, error);
    sigset_t all;
    sigset_t before;

    if (!recorder) {
        record_writer_close(plan.writer);
        return NULL;
    }
    *recorder = plan;
    recorder->chapter = 1;
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_cond_init(&recorder->closing, NULL);
    /* With SIGPIPE and SIGXFSZ blocked, the write that would raise them just fails. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    const int failure = pthread_create(&recorder->thread, NULL, write_until_closed, recorder);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure)
        return recorder;
    error_format(error, "cannot start the recorder: %s", strerror(failure));
    release(recorder);
    return NULL;
}

struct recorder *recorder_open(const char *path, uint64_t file_bytes, struct log *log,
                               struct error *error)
{
    struct record_writer *writer = record_writer_open(path, file_bytes, log, error);

    return writer ? start((struct recorder){.log = log, .writer = writer}, error) : NULL;
}

struct recorder *recorder_open_reader(recorder_reader *reader, void *context, struct error *error)
{
    return start((struct recorder){.reader = reader, .context = context}, error);
}

void recorder_close(struct recorder *recorder)
{
    const struct timespec deadline = clock_timespec(clock_unix_ns() + CLOSING_PATIENCE_NS);

    if (!recorder)
        return;
    pthread_mutex_lock(&recorder->lock);
    recorder->is_closing = true;
    pthread_cond_signal(&recorder->closing);
    pthread_mutex_unlock(&recorder->lock);
    if (recorder->reader ? pthread_join(recorder->thread, NULL) == 0
                         : pthread_timedjoin_np(recorder->thread, NULL, &deadline) == 0) {
        release(recorder);
        return;
    }
    /* The thread is stuck in a write, and keeps the recorder for as long as the process lasts. */
    log_warning(recorder->log, "the end of the recording did not reach its file");
    pthread_detach(recorder->thread);
}

uint64_t recorder_chapter(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    /* While the buffer is still full, there is no room to say anything again. */
    if (recorder->has_gap && recorder->waiting.size < MAX_WAITING_BYTES / 2) {
        recorder->has_gap = false;
        recorder->chapter++;
    }
    pthread_mutex_unlock(&recorder->lock);
    return recorder->chapter;
}

void recorder_append(struct recorder *recorder, const struct record *record)
{
    pthread_mutex_lock(&recorder->lock);
    if (recorder->waiting.size >= MAX_WAITING_BYTES || !record_encode(record, &recorder->waiting)) {
        recorder->has_gap = true;
        recorder->dropped++;
    }
    pthread_mutex_unlock(&recorder->lock);
}

uint64_t recorder_dropped(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);

    const uint64_t dropped = recorder->dropped;

    pthread_mutex_unlock(&recorder->lock);
    return dropped;
}
