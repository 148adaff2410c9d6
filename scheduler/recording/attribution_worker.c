#include "scheduler/recording/attribution_worker.h"

static void take_frames(void *context, const uint8_t *frames, size_t bytes)
{
    struct attribution_worker *attribution_worker = context;
    struct error ignored; /* what cannot be used is missing from the store, and no more */
    struct record record;

    for (size_t offset = 0; offset < bytes; offset += record_frame_bytes(frames + offset)) {
        if (record_decode(frames + offset, attribution_worker->zone, &record, &ignored) ==
            CODEC_DECODED)
            attributor_take(attribution_worker->attributor, &record, &ignored);
    }
}

static bool start(struct attribution_worker *attribution_worker, struct error *error)
{
    attribution_worker->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    attribution_worker->store = store_create(NULL);
    attribution_worker->attributor = attributor_create(attribution_worker->store);
    if (!attribution_worker->zone || !attribution_worker->store || !attribution_worker->attributor)
        return error_no_memory(error);
    attribution_worker->inbox = recorder_open_reader(take_frames, attribution_worker, error);
    return attribution_worker->inbox != NULL;
}

struct attribution_worker *attribution_worker_start(struct error *error)
{
    struct attribution_worker *attribution_worker = calloc(1, sizeof *attribution_worker);

    if (attribution_worker ? start(attribution_worker, error) : error_no_memory(error))
        return attribution_worker;
    attribution_worker_stop(attribution_worker);
    return NULL;
}

void attribution_worker_stop(struct attribution_worker *attribution_worker)
{
    if (!attribution_worker)
        return;
    recorder_close(attribution_worker->inbox);
    attributor_destroy(attribution_worker->attributor);
    store_destroy(attribution_worker->store);
    msgpack_zone_free(attribution_worker->zone);
    free(attribution_worker);
}
