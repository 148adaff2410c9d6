/* The settings on disk: one msgpack map. */
#include "common/base/output.h"
#include "common/input/source.h"
#include "scheduler/daemon/settings.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define MOST_FILE_BYTES (32 << 20)

static bool merge_all(struct settings *settings, const struct source *source, struct error *error)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct setting_list list;
    bool is_read = zone ? setting_list_decode(source->bytes, source->byte_count, zone, &list, error)
                        : error_no_memory(error);

    for (size_t i = 0; is_read && i < list.setting_count; i++) {
        if (settings_merge(settings, &list.settings[i]) == SETTINGS_FULL)
            is_read = error_set(error, "it holds too many");
    }
    msgpack_zone_free(zone);
    return is_read ||
           error_wrap(error, "%s: cannot be read as a scheduler's settings: ", source->path);
}

bool settings_load(struct settings *settings, const char *path, struct error *error)
{
    struct source source;

    if (access(path, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!source_open(&source, path, error))
        return false;

    const bool is_read =
        source_want(&source, MOST_FILE_BYTES, error) && merge_all(settings, &source, error);

    source_close(&source);
    return is_read;
}

static bool encode(const struct settings *settings, msgpack_sbuffer *buffer)
{
    struct ctl_setting *list = calloc(map_count(&settings->entries) + 1, sizeof *list);
    size_t count = 0;
    const struct settings_entry *entry;

    if (!list)
        return false;
    MAP_FOR_EACH(entry, &settings->entries)
        list[count++] = entry->value;

    const bool is_encoded = setting_list_encode(&(struct setting_list){list, count}, buffer);

    free(list);
    return is_encoded;
}

bool settings_save(const struct settings *settings, const char *path, struct error *error)
{
    msgpack_sbuffer buffer = {0};
    struct output output;
    bool is_saved =
        encode(settings, &buffer) ? output_open(&output, path, error) : error_no_memory(error);

    if (is_saved) {
        fwrite(buffer.data, 1, buffer.size, output.stream);
        is_saved = output_commit(&output, error);
    }
    msgpack_sbuffer_destroy(&buffer);
    return is_saved;
}

bool settings_check_path(const char *path, struct error *error)
{
    struct output output;

    if (!output_open(&output, path, error))
        return false;
    output_abandon(&output);
    return true;
}
