#include "cli/why_timeline.h"

#include "cli/timeline_trace.h"
#include "common/rpc/control.h"

#include <unistd.h>

/* Everything borrows from the zone. */
struct gathered {
    msgpack_zone *zone;
    struct timeline_part head;
    struct timeline_track *tracks;
    size_t track_count;
    size_t track_capacity;
};

static bool keep(void *context, const struct timeline_part *part, struct error *error)
{
    struct gathered *gathered = context;
    struct timeline_part copy;

    if (!timeline_part_copy(part, gathered->zone, &copy) ||
        !ARRAY_RESERVE(gathered->tracks, gathered->track_capacity,
                       gathered->track_count + copy.track_count))
        return error_no_memory(error);
    if (copy.number == 0)
        gathered->head = copy;
    for (size_t i = 0; i < copy.track_count; i++)
        gathered->tracks[gathered->track_count++] = copy.tracks[i];
    return true;
}

bool why_timeline(const char *endpoint, const char *keys, struct request request,
                  struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return error_set(error, "a timeline is for Perfetto to show; add `>timeline.json`");

    struct control *control = control_open(endpoint, keys, error);
    struct gathered gathered = {.zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};

    request.command = REQUEST_TIMELINE;

    const bool is_done = control && (gathered.zone || error_no_memory(error)) &&
                         control_timeline(control, &request, keep, &gathered, error) &&
                         timeline_trace_write(&gathered.head, gathered.tracks, gathered.track_count,
                                              stdout, stderr, error);

    control_close(control);
    free(gathered.tracks);
    msgpack_zone_free(gathered.zone);
    return is_done;
}
