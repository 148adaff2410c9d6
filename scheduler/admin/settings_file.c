/* The settings on disk: one msgpack map. It names tenants' jobs, so only its owner may read it. */
#include "common/base/output.h"
#include "common/input/source.h"
#include "scheduler/admin/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than the most entries take, with the longest names. */
#define MAX_FILE_BYTES (64 << 20)

#define OWNER_ONLY (S_IRUSR | S_IWUSR)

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
        source_want(&source, MAX_FILE_BYTES, error) && merge_all(settings, &source, error);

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

static bool open_draft(struct output *draft, const char *path, struct error *error)
{
    struct stat file;

    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return error_set(error, "%s is not a regular file; give --state the path of one", path);
    return output_open_private(draft, path, error);
}

bool settings_save(const struct settings *settings, const char *path, struct error *error)
{
    msgpack_sbuffer buffer = {0};
    struct output draft;
    bool is_saved =
        encode(settings, &buffer) ? open_draft(&draft, path, error) : error_no_memory(error);

    if (is_saved) {
        fwrite(buffer.data, 1, buffer.size, draft.stream);
        is_saved = output_commit(&draft, error);
    }
    msgpack_sbuffer_destroy(&buffer);
    return is_saved;
}

/* Returns whether only its owner can use it now. An absent file needs nothing. */
static bool make_private(const char *path)
{
    struct stat file;

    return lstat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
           !(file.st_mode & (S_IRWXG | S_IRWXO)) ||
           fchmodat(AT_FDCWD, path, OWNER_ONLY, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A scheduler that was killed while it saved has left its draft behind. */
static void make_drafts_private(const char *target)
{
    static const char suffix[] = ".[0-9]*.part";
    char pattern[(size_t)2 * PATH_MAX + sizeof suffix];
    size_t length = 0;
    glob_t drafts;

    for (; *target; target++) {
        if (strchr("*?[\\", *target))
            pattern[length++] = '\\';
        pattern[length++] = *target;
    }
    memcpy(pattern + length, suffix, sizeof suffix);
    if (glob(pattern, 0, NULL, &drafts) != 0)
        return;
    for (size_t i = 0; i < drafts.gl_pathc; i++)
        make_private(drafts.gl_pathv[i]);
    globfree(&drafts);
}

bool settings_prepare_file(const struct settings *settings, const char *path, struct error *error)
{
    struct output draft;

    if (!open_draft(&draft, path, error))
        return false;

    const bool is_private = make_private(draft.target);

    make_drafts_private(draft.target);
    output_abandon(&draft);
    /* Another user's file cannot be given a mode, but it can be replaced. */
    return is_private || settings_save(settings, path, error);
}
