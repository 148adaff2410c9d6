#include "sim/trace/json_stream.h"

#include <inttypes.h>
#include <string.h>

/* Of one string or number. The longest in real traces, a Python stack, is far shorter. */
#define LONGEST_VALUE_BYTES (32u << 20)

static size_t count_lines(const char *bytes, size_t count)
{
    size_t lines = 0;

    for (const char *end = bytes + count; (bytes = memchr(bytes, '\n', (size_t)(end - bytes)));
         bytes++)
        lines++;
    return lines;
}

static bool explain(yajl_handle handle, struct error *error)
{
    unsigned char *text = yajl_get_error(handle, 0, NULL, 0);
    const char *cause = text ? (const char *)text : "";

    error_format(error, "not JSON: %.*s", (int)strcspn(cause, "\n"), cause);
    yajl_free_error(handle, text);
    return false;
}

/* yajl scans an unfinished value again with each piece, so the pieces must double. */
static size_t next_piece_bytes(size_t pending_bytes)
{
    const size_t room = LONGEST_VALUE_BYTES - pending_bytes;

    return (pending_bytes < room ? pending_bytes : room) + JSON_REPAIR_MIN_BYTES;
}

static bool feed(yajl_handle handle, struct json_stream *stream, struct source *source,
                 struct error *error)
{
    size_t line = 1;
    size_t pending_bytes = 0; /* since the last piece in which a value ended */
    bool ok = true;

    while (ok && source->byte_count > 0) {
        const size_t ready = stream->repairer
                                 ? json_repair(stream->repairer, source->bytes, source->byte_count)
                                 : source->byte_count;

        stream->has_advanced = false;

        const yajl_status status = yajl_parse(handle, (const unsigned char *)source->bytes, ready);
        const size_t consumed = yajl_get_bytes_consumed(handle);
        const size_t used = status != yajl_status_ok && consumed < ready ? consumed : ready;

        stream->is_malformed = status == yajl_status_error;
        pending_bytes = stream->has_advanced ? 0 : pending_bytes + used;
        ok = status == yajl_status_ok || (status == yajl_status_error && explain(handle, error));
        if (ok && pending_bytes >= LONGEST_VALUE_BYTES)
            ok = error_set(error, "a value is too long; the limit is %u MiB",
                           LONGEST_VALUE_BYTES >> 20);
        line += count_lines(source->bytes, used);
        source_skip(source, used);
        if (ok && !source_want(source, next_piece_bytes(pending_bytes), error))
            return false;
    }
    stream->is_cut_off = ok && yajl_complete_parse(handle) != yajl_status_ok;
    if (stream->is_cut_off)
        ok = error_set(error, "the JSON is cut off; was the profiler still writing?");
    return ok ||
           error_wrap(error, "%s:%zu: byte %" PRIu64 ": ", source->path, line, source->offset);
}

bool json_stream_read(struct json_stream *stream, struct source *source, struct error *error)
{
    yajl_handle handle = yajl_alloc(stream->callbacks, NULL, stream->context);

    if (!handle)
        return error_no_memory(error);
    /* Profilers copy names as they are, UTF-8 or not. */
    yajl_config(handle, yajl_dont_validate_strings, 1);
    yajl_config(handle, yajl_allow_multiple_values, stream->has_many_values);

    const bool ok = feed(handle, stream, source, error);

    yajl_free(handle);
    return ok;
}
