#include "analysis/recording/archive.h"

static void clear_health_log(struct archive_health_log *log)
{
    for (size_t i = 0; i < log->record_count; i++)
        free(log->records[i].health);
    free(log->records);
    free(log->stretches);
}

static void clear_epoch(struct archive_epoch *epoch)
{
    struct archive_health_log *log;

    MAP_FOR_EACH(log, &epoch->health_logs)
        clear_health_log(log);
    map_free_values(&epoch->health_logs);
    map_free_values(&epoch->patterns);
    map_free_values(&epoch->transfers);
    map_free_values(&epoch->steps);
    free(epoch->events);
    free(epoch->spells);
    cables_clear(&epoch->cables);
    fabric_clear(&epoch->fabric);
}

void archive_clear(struct archive *archive)
{
    struct archive_epoch *epoch;

    MAP_FOR_EACH(epoch, &archive->epoch_by_start)
        clear_epoch(epoch);
    map_free_values(&archive->epoch_by_start);
    map_free_values(&archive->keys);
    free(archive->epochs);
    free(archive->jobs);
    *archive = (struct archive){0};
}

struct record_cable archive_cable(const struct archive_epoch *epoch, size_t cable)
{
    const struct fabric_link *link = &epoch->fabric.links[2 * cable];
    const struct fabric_node *from = &epoch->fabric.nodes[link->from];
    const struct fabric_node *to = &epoch->fabric.nodes[link->to];

    return (struct record_cable){
        from->name,        to->name, from->is_host, to->is_host, epoch->cables.ports[cable],
        link->capacity_bps};
}

bool archive_wrap(const struct archive_files *files, struct error *error)
{
    return files->count == 1
               ? error_wrap(error, "%s: ", files->paths[0])
               : error_wrap(error, "%s and %zu more: ", files->paths[0], files->count - 1);
}
