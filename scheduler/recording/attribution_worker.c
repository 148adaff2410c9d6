#include "scheduler/recording/attribution_worker.h"

static void take_frames(void *context, const uint8_t *frames, size_t bytes)
{
    struct attribution_worker *worker = context;
    struct error ignored; /* what cannot be used is missing from the store, and no more */
    struct record record;

    for (size_t offset = 0; offset < bytes; offset += record_frame_bytes(frames + offset)) {
        if (record_decode(frames + offset, worker->zone, &record, &ignored) == CODEC_DECODED)
            attributor_take(worker->attributor, &record, &ignored);
    }
}

static bool start(struct attribution_worker *worker, struct error *error)
{
    worker->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    worker->store = store_create(NULL);
    worker->attributor = attributor_create(worker->store);
    if (!worker->zone || !worker->store || !worker->attributor)
        return error_no_memory(error);
    worker->inbox = recorder_open_reader(take_frames, worker, error);
    return worker->inbox != NULL;
}

struct attribution_worker *attribution_worker_start(struct error *error)
{
    struct attribution_worker *worker = calloc(1, sizeof *worker);

    if (worker ? start(worker, error) : error_no_memory(error))
        return worker;
    attribution_worker_stop(worker);
    return NULL;
}

void attribution_worker_stop(struct attribution_worker *worker)
{
    if (!worker)
        return;
    recorder_close(worker->inbox);
    attributor_destroy(worker->attributor);
    store_destroy(worker->store);
    msgpack_zone_free(worker->zone);
    free(worker);
}
