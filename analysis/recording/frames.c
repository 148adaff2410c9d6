#include "analysis/recording/frames.h"

#include <inttypes.h>
#include <string.h>

/*
 * Within damage, chance bytes may look like the head of a huge frame, and each costs a checksum.
 * A recorder follows any loss with a start record, which is far smaller than this.
 */
#define LARGEST_FRAME_AFTER_DAMAGE_BYTES 16384

bool frames_recognise(const struct source *source)
{
    return source->byte_count >= RECORD_HEAD_BYTES &&
           record_frame_bytes((const uint8_t *)source->bytes) > 0;
}

/* Brings the frame that begins here to hand. `*bytes` is 0 where there is no whole one. */
static bool fetch(struct source *source, size_t max_bytes, size_t *bytes, struct error *error)
{
    if (!source_want(source, RECORD_HEAD_BYTES, error))
        return false;
    *bytes = frames_recognise(source) ? record_frame_bytes((const uint8_t *)source->bytes) : 0;
    if (*bytes > max_bytes)
        *bytes = 0;
    if (!source_want(source, *bytes, error))
        return false;
    if (source->byte_count < *bytes)
        *bytes = 0;
    return true;
}

static bool is_unwanted(const struct frames *frames, size_t bytes)
{
    return frames->only_with &&
           !memmem(frames->source->bytes, bytes, frames->only_with, strlen(frames->only_with));
}

bool frames_next(struct frames *frames, struct record *record, bool *is_found, struct error *error)
{
    struct source *source = frames->source;
    size_t max_bytes = RECORD_MAX_BYTES;

    for (*is_found = false; !*is_found;) {
        enum codec_result result = CODEC_MALFORMED;
        size_t bytes;

        if (!fetch(source, max_bytes, &bytes, error))
            return false;
        if (source->byte_count == 0)
            return true;
        frames->offset = source->offset;
        if (bytes > 0 && is_unwanted(frames, bytes)) {
            source_skip(source, bytes);
            continue;
        }
        if (bytes > 0)
            result = record_decode((const uint8_t *)source->bytes, frames->zone, record, error);
        if (result == CODEC_OTHER_VERSION)
            return error_wrap(error, "%s: the record at byte %" PRIu64 ": ", source->path,
                              frames->offset);
        if (result == CODEC_MALFORMED && source_unpack_here(source))
            continue;
        if (result == CODEC_MALFORMED) {
            if (frames->damaged_bytes++ == 0)
                frames->first_damage_offset = frames->offset;
            max_bytes = LARGEST_FRAME_AFTER_DAMAGE_BYTES;
            bytes = 1;
        }
        frames->unknown_records += result == CODEC_UNKNOWN_TYPE;
        *is_found = result == CODEC_DECODED;
        source_skip(source, bytes);
    }
    return true;
}
