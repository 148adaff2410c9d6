#include "scheduler/admin/timeline_relay.h"

static const char *copy_text(struct arena *arena, const char *text, size_t max_bytes)
{
    const size_t length = strnlen(text, max_bytes - 1);
    char *copy = arena_allocate(arena, length + 1, 1);

    return copy ? memcpy(copy, text, length) : NULL;
}

void timeline_relay_add(struct timeline_relay *relay, struct timeline_track track)
{
    const size_t count = track.report.launch_list_count;
    struct report_launch *launches = arena_allocate(&relay->arena, count, sizeof *launches);

    for (size_t i = 0; launches && i < count; i++)
        launches[i] = track.report.launches[i];
    track.report.launches = launches;
    track.report.gpu = copy_text(&relay->arena, track.report.gpu, PCI_ADDRESS_BYTES);
    track.host = copy_text(&relay->arena, track.host, NAME_BYTES);
    if (!launches || !track.report.gpu || !track.host ||
        !ARRAY_APPEND(relay->tracks, relay->track_capacity, relay->track_count, track))
        relay->number++;
    relay->item_count += 1 + count;
    if (relay->item_count >= TIMELINE_PART_ITEMS)
        timeline_relay_send(relay, (struct timeline_part){0});
}

void timeline_relay_send(struct timeline_relay *relay, struct timeline_part part)
{
    part.number = relay->number++;
    part.tracks = relay->tracks;
    part.track_count = relay->track_count;
    context_send(relay->context, &relay->peer,
                 &(struct message){MESSAGE_TIMELINE, .as.timeline = part});
    relay->track_count = 0;
    relay->item_count = 0;
    arena_clear(&relay->arena);
}

void timeline_relay_clear(struct timeline_relay *relay)
{
    free(relay->tracks);
    arena_clear(&relay->arena);
}
