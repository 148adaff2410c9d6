#include "common/input/gunzip.h"

#include "common/base/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define RAW_BYTES (64u << 10)
#define MAGIC_BYTES (sizeof GUNZIP_MAGIC - 1)

/* For inflateInit2(): the largest window, in gzip's wrapping. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct gunzip {
    FILE *file;
    z_stream stream; /* its input is in `raw` */
    unsigned char *raw;
    size_t capacity;
    enum {
        AT_START,
        IN_GZIP,
        AFTER_GZIP,
        IN_PLAIN,
    } place;
    size_t plain_count; /* given since the last gzip data */
};

struct gunzip *gunzip_open(const char *path)
{
    struct gunzip *gunzip = calloc(1, sizeof *gunzip);

    if (gunzip && ARRAY_RESERVE(gunzip->raw, gunzip->capacity, RAW_BYTES) &&
        inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) == Z_OK &&
        (gunzip->file = fopen(path, "re"))) {
        gunzip->stream.next_in = gunzip->raw;
        return gunzip;
    }

    const int cause = errno;

    gunzip_close(gunzip);
    errno = cause;
    return NULL;
}

void gunzip_close(struct gunzip *gunzip)
{
    if (!gunzip)
        return;
    if (gunzip->file)
        fclose(gunzip->file);
    inflateEnd(&gunzip->stream);
    free(gunzip->raw);
    free(gunzip);
}

/* Leaves at least a magic number's worth of input, or all that there is. */
static void fill(struct gunzip *gunzip)
{
    z_stream *stream = &gunzip->stream;

    if (stream->avail_in >= MAGIC_BYTES)
        return;
    stream->next_in = memmove(gunzip->raw, stream->next_in, stream->avail_in);
    stream->avail_in +=
        (uInt)fread(gunzip->raw + stream->avail_in, 1, RAW_BYTES - stream->avail_in, gunzip->file);
}

static void skip(z_stream *stream, size_t count)
{
    stream->next_in += count;
    stream->avail_in -= (uInt)count;
}

static void look(struct gunzip *gunzip)
{
    z_stream *stream = &gunzip->stream;

    if (stream->avail_in >= MAGIC_BYTES &&
        memcmp(stream->next_in, GUNZIP_MAGIC, MAGIC_BYTES) == 0) {
        inflateReset(stream);
        gunzip->place = IN_GZIP;
        gunzip->plain_count = 0;
    } else if (gunzip->place == AFTER_GZIP && *stream->next_in == 0) {
        skip(stream, 1); /* padding, which gzip ignores too */
    } else {
        gunzip->place = IN_PLAIN;
    }
}

static void copy(struct gunzip *gunzip)
{
    z_stream *stream = &gunzip->stream;
    const uInt count = stream->avail_in < stream->avail_out ? stream->avail_in : stream->avail_out;

    stream->next_out = mempcpy(stream->next_out, stream->next_in, count);
    stream->avail_out -= count;
    gunzip->plain_count += count;
    skip(stream, count);
}

static enum gunzip_result advance(struct gunzip *gunzip)
{
    if (gunzip->place == IN_PLAIN) {
        copy(gunzip);
    } else if (gunzip->place != IN_GZIP) {
        look(gunzip);
    } else {
        const int status = inflate(&gunzip->stream, Z_NO_FLUSH);

        if (status == Z_STREAM_END)
            gunzip->place = AFTER_GZIP;
        else if (status != Z_OK)
            return status == Z_BUF_ERROR ? GUNZIP_CUT_OFF : GUNZIP_DAMAGED;
    }
    return GUNZIP_READ;
}

enum gunzip_result gunzip_read(struct gunzip *gunzip, char *bytes, size_t room, size_t *count)
{
    z_stream *stream = &gunzip->stream;
    enum gunzip_result result = GUNZIP_READ;

    stream->next_out = (unsigned char *)bytes;
    stream->avail_out = (uInt)room;
    while (result == GUNZIP_READ && stream->avail_out > 0) {
        fill(gunzip);
        if (stream->avail_in == 0 && gunzip->place != IN_GZIP && !ferror(gunzip->file))
            break;
        result = ferror(gunzip->file) ? GUNZIP_FAILED : advance(gunzip);
    }
    *count = room - stream->avail_out;
    return result;
}

bool gunzip_unread(struct gunzip *gunzip, const char *bytes, size_t count)
{
    z_stream *stream = &gunzip->stream;
    const size_t offset = (size_t)(stream->next_in - gunzip->raw);

    if (count > gunzip->plain_count ||
        !ARRAY_RESERVE(gunzip->raw, gunzip->capacity, count + stream->avail_in))
        return false;
    memmove(gunzip->raw + count, gunzip->raw + offset, stream->avail_in);
    stream->next_in = memcpy(gunzip->raw, bytes, count);
    stream->avail_in += (uInt)count;
    gunzip->place = AT_START;
    return true;
}
