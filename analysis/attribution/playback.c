#include "analysis/attribution/playback.h"

struct player {
    const struct playback *playback;
    const struct archive_epoch *epoch;
    struct attributor *attributor;
};

/* The attributor ignores a pattern that it knows, and forgets one that rests. */
static bool play_pattern(const struct player *player, const struct archive_pattern *pattern,
                         struct error *error)
{
    const struct playback *playback = player->playback;
    const size_t ordinal = pattern->key == playback->subject
                               ? playback->archive->jobs[pattern->job].ordinal
                               : playback->ordinal;
    struct record record = {RECORD_PATTERN, .as.pattern = pattern->record};
    char label[NAME_BYTES];

    record.as.pattern.job_run = 0;
    if (ordinal != playback->ordinal) {
        snprintf(label, sizeof label, "%.100s#%zu", pattern->key->name, ordinal);
        record.as.pattern.job = label;
    }
    return attributor_take(player->attributor, &record, error);
}

static bool play_event(const struct player *player, const struct archive_event *event,
                       struct error *error)
{
    const struct fabric *fabric = &player->epoch->fabric;
    struct record record = {.type = event->type};
    struct fabric_link_name link;

    if (event->type == RECORD_COLLECTIVE) {
        if (!play_pattern(player, event->as.collective.pattern, error))
            return false;
        record.as.collective = (struct record_collective){
            event->as.collective.pattern->record.pattern,
            event->as.collective.bytes,
            event->from_ns,
            event->to_ns,
            event->as.collective.late_ns,
            event->place == FABRIC_NONE ? "" : fabric->nodes[event->place].name,
            event->as.collective.held_ns,
            event->as.collective.limit_bps};
    } else if (event->type == RECORD_LINK) {
        link = fabric_link_name(fabric, event->place);
        record.as.link = (struct record_link){link.text,
                                              event->from_ns,
                                              event->to_ns,
                                              event->as.link.capacity_bps,
                                              event->as.link.is_down,
                                              event->as.link.background_bps};
    } else {
        const struct archive_transfer *transfer = event->as.transfer.transfer;

        record.as.transfer = (struct record_transfer){
            transfer->number, transfer->key->name,      transfer->key->tenant,    transfer->host,
            transfer->peer,   transfer->is_write,       event->as.transfer.bytes, event->from_ns,
            event->to_ns,     event->as.transfer.due_ns};
    }
    return attributor_take(player->attributor, &record, error);
}

static bool play_fabric(const struct player *player, struct error *error)
{
    const struct archive_epoch *epoch = player->epoch;
    const struct record_start start = {.unix_ns = epoch->base_ns,
                                       .sprays = epoch->fabric.routing == FABRIC_SPRAY};
    bool ok = attributor_take(player->attributor, &(struct record){RECORD_START, .as.start = start},
                              error);

    for (size_t i = 0; ok && i < epoch->fabric.link_count / 2; i++)
        ok = attributor_take(player->attributor,
                             &(struct record){RECORD_CABLE, .as.cable = archive_cable(epoch, i)},
                             error);
    return ok;
}

static bool play_epoch(const struct player *player, struct error *error)
{
    const struct archive_epoch *epoch = player->epoch;
    const struct archive_span span = player->playback->span;
    bool has_begun = false;

    for (size_t i = 0; i < epoch->event_count; i++) {
        const int64_t end_ns = epoch->base_ns + epoch->events[i].to_ns;

        if (end_ns < span.from_ns || end_ns >= span.to_ns)
            continue;
        if ((!has_begun && !play_fabric(player, error)) ||
            !play_event(player, &epoch->events[i], error) ||
            !budget_step(player->playback->archive->budget, 0, error))
            return false;
        has_begun = true;
    }
    return true;
}

/* An episode that is wanted is followed to its end, and no later ones may crowd it out. */
static void play_health(const struct playback *playback, struct attribution_store *store)
{
    const struct job_key *key = playback->subject;

    for (size_t i = 0; i < playback->archive->epoch_count; i++) {
        const struct archive_epoch *epoch = playback->archive->epochs[i];
        const struct archive_health_log *log = map_get(&epoch->health_logs, key, sizeof *key);

        for (size_t j = 0; log && j < log->record_count; j++) {
            const struct record_health record = {key->name, key->tenant, log->records[j].time_ns,
                                                 *log->records[j].health};
            const int64_t time_ns = epoch->base_ns + record.time_ns;

            if (time_ns < playback->health_span.from_ns || time_ns >= playback->health_span.to_ns)
                continue;
            if (!store_add_health(store, &record, epoch->base_ns) &&
                time_ns - (int64_t)(record.health.since_s * (double)SECOND_NS) >
                    playback->episodes_until_ns)
                return;
        }
    }
}

bool playback_run(const struct playback *playback, struct attribution_store *store,
                  struct error *error)
{
    struct player player = {.playback = playback, .attributor = attributor_create(store)};
    bool ok = player.attributor || error_no_memory(error);

    for (size_t i = 0; ok && i < playback->archive->epoch_count; i++) {
        player.epoch = playback->archive->epochs[i];
        ok = play_epoch(&player, error);
    }
    if (ok) {
        attributor_finish(player.attributor);
        play_health(playback, store);
    }
    attributor_destroy(player.attributor);
    return ok;
}
