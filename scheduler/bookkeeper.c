#include "scheduler/bookkeeper.h"

static void take_frames(void *context, const uint8_t *frames, size_t bytes)
{
    struct bookkeeper *bookkeeper = context;
    struct error ignored; /* what cannot be used is missing from the books, and no more */
    struct record record;

    for (size_t offset = 0; offset < bytes; offset += record_frame_bytes(frames + offset)) {
        if (record_decode(frames + offset, bookkeeper->zone, &record, &ignored) == CODEC_DECODED)
            accountant_take(bookkeeper->accountant, &record, &ignored);
    }
}

static bool start(struct bookkeeper *bookkeeper, struct error *error)
{
    bookkeeper->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    bookkeeper->books = books_create(NULL);
    bookkeeper->accountant = accountant_create(bookkeeper->books);
    if (!bookkeeper->zone || !bookkeeper->books || !bookkeeper->accountant)
        return error_no_memory(error);
    bookkeeper->inbox = recorder_open_reader(take_frames, bookkeeper, error);
    return bookkeeper->inbox != NULL;
}

struct bookkeeper *bookkeeper_start(struct error *error)
{
    struct bookkeeper *bookkeeper = calloc(1, sizeof *bookkeeper);

    if (bookkeeper ? start(bookkeeper, error) : error_no_memory(error))
        return bookkeeper;
    bookkeeper_stop(bookkeeper);
    return NULL;
}

void bookkeeper_stop(struct bookkeeper *bookkeeper)
{
    if (!bookkeeper)
        return;
    recorder_close(bookkeeper->inbox);
    accountant_destroy(bookkeeper->accountant);
    books_destroy(bookkeeper->books);
    msgpack_zone_free(bookkeeper->zone);
    free(bookkeeper);
}
