#include "stage/committer.h"

#include "common/base/clock.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/*
 * A batch ends when it is full or at one of these. Larger ones wait for the disk less often, but
 * the last overlaps with nothing, a kill loses more, and a reader may be waiting for the names.
 */
#define BATCH_BYTES (UINT64_C(32) << 20)
#define BATCH_NS (250 * MILLISECOND_NS)

/* One for the copier, one for each thread, and one to even out their speeds. */
#define BATCHES 4

/* A segment keeps a file and perhaps a folder open, and the walk gets a third of the limit. */
#define DESCRIPTORS_PER_SEGMENT 3

/* Batches go round in order, from one semaphore to the next. An empty one ends the threads. */
struct committer {
    struct committer_options options;
    size_t max_segments;
    struct batch batches[BATCHES];
    size_t handed_count;
    size_t returned_count;
    int64_t handed_ns;

    struct disk disk;
    sem_t handed;
    pthread_t syncer;
    sem_t synced;
    pthread_t namer;
    sem_t named;
};

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *sync_batches(void *argument)
{
    struct committer *committer = argument;

    for (size_t round = 0, count = 1; count > 0; round++) {
        struct batch *batch = &committer->batches[round % BATCHES];

        wait_for(&committer->handed);
        count = batch->count;
        batch_sync(batch, &committer->disk);
        sem_post(&committer->synced);
    }
    return NULL;
}

static void *name_batches(void *argument)
{
    struct committer *committer = argument;

    for (size_t round = 0, count = 1; count > 0; round++) {
        const struct batch *batch = &committer->batches[round % BATCHES];

        wait_for(&committer->synced);
        count = batch->count;
        batch_name(batch, &committer->disk);
        sem_post(&committer->named);
    }
    return NULL;
}

static size_t max_segments(void)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);

    const rlim_t count = descriptors.rlim_cur / DESCRIPTORS_PER_SEGMENT / BATCHES;

    return count < BATCH_MAX_SEGMENTS ? count : BATCH_MAX_SEGMENTS;
}

/* 0, or what pthread_create() failed with. */
static int start_threads(struct committer *committer)
{
    int failure = pthread_create(&committer->syncer, NULL, sync_batches, committer);

    if (failure)
        return failure;
    failure = pthread_create(&committer->namer, NULL, name_batches, committer);
    if (failure) {
        sem_post(&committer->handed);
        pthread_join(committer->syncer, NULL);
    }
    return failure;
}

static void destroy(struct committer *committer)
{
    sem_destroy(&committer->handed);
    sem_destroy(&committer->synced);
    sem_destroy(&committer->named);
    free(committer);
}

struct committer *committer_create(const struct committer_options *options, struct error *error)
{
    struct committer *committer = error_allocate(sizeof *committer, error);

    if (!committer)
        return NULL;
    committer->options = *options;
    committer->max_segments = max_segments();
    committer->handed_ns = clock_now_ns();
    disk_init(&committer->disk, options->destination, options->is_remote);
    sem_init(&committer->handed, 0, 0);
    sem_init(&committer->synced, 0, 0);
    sem_init(&committer->named, 0, 0);

    const int failure = start_threads(committer);

    if (!failure)
        return committer;
    error_format(error, "cannot start a thread: %s", strerror(failure));
    destroy(committer);
    return NULL;
}

static void empty(const struct committer *committer, struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct segment *segment = &batch->segments[i];

        if (segment->is_last && !segment->is_abandoned)
            committer->options.on_result(committer->options.context, segment->partial);
        if (segment->is_last)
            partial_destroy(segment->partial);
    }
    batch->count = 0;
    batch->bytes = 0;
}

/* Takes back the batches that are done, and waits for others until at most so many are out. */
static void take_back(struct committer *committer, size_t max_out)
{
    for (;;) {
        if (committer->handed_count - committer->returned_count > max_out)
            wait_for(&committer->named);
        else if (sem_trywait(&committer->named) != 0)
            return;
        empty(committer, &committer->batches[committer->returned_count++ % BATCHES]);
    }
}

static void hand_over(struct committer *committer)
{
    committer->handed_count++;
    sem_post(&committer->handed);
    take_back(committer, BATCHES - 1);
    committer->handed_ns = clock_now_ns();
}

bool committer_is_due(const struct committer *committer, uint64_t bytes)
{
    return committer->batches[committer->handed_count % BATCHES].bytes + bytes >= BATCH_BYTES ||
           clock_now_ns() - committer->handed_ns >= BATCH_NS;
}

void committer_flush_if_due(struct committer *committer)
{
    const size_t count = committer->batches[committer->handed_count % BATCHES].count;

    if (count > 0 && (count >= committer->max_segments || committer_is_due(committer, 0)))
        hand_over(committer);
}

void committer_add(struct committer *committer, const struct segment *segment)
{
    struct batch *batch = &committer->batches[committer->handed_count % BATCHES];

    batch->segments[batch->count++] = *segment;
    batch->bytes += segment->end.offset - segment->start.offset;
    committer_flush_if_due(committer);
}

void committer_drain(struct committer *committer)
{
    if (committer->batches[committer->handed_count % BATCHES].count > 0)
        hand_over(committer);
    take_back(committer, 0);
}

bool committer_finish(struct committer *committer, struct error *error)
{
    committer_drain(committer);
    hand_over(committer);
    pthread_join(committer->syncer, NULL);
    pthread_join(committer->namer, NULL);

    const bool is_finished = disk_finish(&committer->disk, error);

    destroy(committer);
    return is_finished;
}
