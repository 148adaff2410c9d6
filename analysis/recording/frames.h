/* Finds the whole records of a recording, passing over what a crash or a full disk left torn. */
#pragma once

#include "common/input/source.h"
#include "common/wire/record.h"

/* Set `source`, `zone` and perhaps `only_with`, and zero the rest. */
struct frames {
    struct source *source;
    msgpack_zone *zone;
    const char *only_with; /* frames that lack this text are passed over unchecked; or NULL */
    uint64_t offset;       /* of the latest record */
    uint64_t damaged_bytes;
    uint64_t first_damage_offset;
    uint64_t unknown_records;
};

/* Whether the head of the source is that of a recording. */
bool frames_recognise(const struct source *source);

/* The record is valid until the next call. `*is_found` is false at the end of the file. */
bool frames_next(struct frames *frames, struct record *record, bool *is_found, struct error *error);
