/* Feeds a file of JSON to a reader's yajl callbacks, in time that is linear in its size. */
#pragma once

#include "common/input/source.h"
#include "sim/trace/json_repair.h"

#include <yajl/yajl_parse.h>

struct json_stream {
    const yajl_callbacks *callbacks; /* one that returns 0 leaves its cause in the error */
    void *context;
    struct json_repairer *repairer; /* or NULL, to take the JSON as it is */
    bool has_many_values;           /* one after another, at the top */
    bool has_advanced;              /* the callbacks set this for each key and value */
    bool is_malformed;              /* parsing failed on the JSON itself */
    bool is_cut_off;                /* or only on its end */
};

bool json_stream_read(struct json_stream *stream, struct source *source, struct error *error);
