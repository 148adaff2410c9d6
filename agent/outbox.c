#include "agent/outbox.h"

#include "common/base/clock.h"

void outbox_add_event(struct outbox *outbox, const struct report_event *event, int64_t time_ns,
                      size_t earlier_count)
{
    struct report_event timed = *event;

    timed.age_ns = time_ns;
    if ((outbox->events.count < OUTBOX_MAX_EVENTS || earlier_count < OUTBOX_ASSURED_EVENTS) &&
        ARRAY_APPEND(outbox->events.items, outbox->events.capacity, outbox->events.count, timed))
        return;
    outbox->is_incomplete = true;
    outbox->dropped_events++;
}

bool outbox_take_details(struct outbox *outbox, const char *tenant, size_t count)
{
    uint32_t taken = 0;

    map_get_index(&outbox->detail_counts, tenant, strlen(tenant), &taken);
    return taken + count <= OUTBOX_DETAILS_OF_A_TENANT &&
           map_set_index(&outbox->detail_counts, tenant, strlen(tenant), taken + count);
}

void outbox_fill(struct outbox *outbox, struct report *report)
{
    struct report_event *events = outbox->events.items;

    for (size_t i = 0; i < outbox->events.count; i++)
        events[i].age_ns = clock_later(report->stamp_ns - events[i].age_ns, 0);
    report->members = outbox->members.items;
    report->member_count = outbox->members.count;
    report->patterns = outbox->patterns.items;
    report->pattern_count = outbox->patterns.count;
    report->events = events;
    report->event_count = outbox->events.count;
    report->transfers = outbox->transfers.items;
    report->transfer_count = outbox->transfers.count;
    report->totals = outbox->totals.items;
    report->totals_count = outbox->totals.count;
    report->policy_snapshots = outbox->policy_snapshots.items;
    report->policy_snapshot_count = outbox->policy_snapshots.count;
    report->positions = outbox->positions.items;
    report->position_count = outbox->positions.count;
    report->workers = outbox->workers.items;
    report->worker_count = outbox->workers.count;
    report->tracks = outbox->tracks.items;
    report->track_count = outbox->tracks.count;
    report->dropped_events = outbox->dropped_events;
}

void outbox_empty(struct outbox *outbox)
{
    outbox->members.count = 0;
    outbox->patterns.count = 0;
    outbox->events.count = 0;
    outbox->transfers.count = 0;
    outbox->totals.count = 0;
    outbox->policy_snapshots.count = 0;
    outbox->positions.count = 0;
    outbox->workers.count = 0;
    outbox->tracks.count = 0;
    arena_clear(&outbox->arena);
    map_clear(&outbox->detail_counts);
    outbox->is_incomplete = false;
}

void outbox_clear(struct outbox *outbox)
{
    free(outbox->members.items);
    free(outbox->patterns.items);
    free(outbox->events.items);
    free(outbox->transfers.items);
    free(outbox->totals.items);
    free(outbox->policy_snapshots.items);
    free(outbox->positions.items);
    free(outbox->workers.items);
    free(outbox->tracks.items);
    arena_clear(&outbox->arena);
    map_clear(&outbox->detail_counts);
    *outbox = (struct outbox){0};
}
