#include "stage/mounts.h"

#include "common/base/array.h"
#include "common/base/text.h"
#include "stage/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The columns of /proc/self/mountinfo that come before any optional one. */
enum {
    COLUMN_ID,
    COLUMN_PARENT,
    COLUMN_DEVICE,
    COLUMN_ROOT,
    COLUMN_POINT,
    COLUMN_COUNT
};

struct mount {
    long id;
    char *line; /* which holds the texts below */
    const char *device;
    const char *root; /* what it shows, as a path in its file system */
    const char *point;
    char *overlay_options; /* or NULL */
    const char *upper;     /* the folder that an overlay writes to, or NULL */

    /* What the folder holds of this mount, or NULL: as a path in its file system, and as ours. */
    char *held_root;
    char *held_point;
};

/* Where an open file is. */
struct place {
    long mount_id;
    char path[PATH_MAX];
};

static bool find_place(int fd, struct place *place)
{
    char facts[256] = "";
    const ssize_t length =
        readlink(text_format("/proc/self/fd/%d", fd).text, place->path, sizeof place->path - 1);

    if (length < 0)
        return false;
    place->path[length] = '\0';

    const int facts_fd = open(text_format("/proc/self/fdinfo/%d", fd).text, O_RDONLY | O_CLOEXEC);

    if (facts_fd < 0)
        return false;

    const char *id = read(facts_fd, facts, sizeof facts - 1) > 0 ? strstr(facts, "mnt_id:") : NULL;

    close(facts_fd);
    if (id)
        place->mount_id = strtol(id + strlen("mnt_id:"), NULL, 10);
    return id != NULL;
}

/* The path with `to` in place of its leading folder `from`, or NULL. The caller frees it. */
static char *move_path(char *path, const char *from, const char *to)
{
    const char *rest = path_below(path, from);
    char *moved;

    if (!rest)
        return NULL;
    return asprintf(&moved, "%s%s%s", to, *rest && strcmp(to, "/") != 0 ? "/" : "", rest) < 0
               ? NULL
               : moved;
}

/* The kernel writes blanks and backslashes as three octal digits. */
static char *unescape(char *text)
{
    char *end = text;

    for (const char *next = text; *next; end++) {
        if (*next == '\\' && strspn(next + 1, "01234567") >= 3) {
            *end = (char)((next[1] - '0') << 6 | (next[2] - '0') << 3 | (next[3] - '0'));
            next += 4;
        } else {
            *end = *next++;
        }
    }
    *end = '\0';
    return text;
}

static bool parse_mount(struct mount *mount, struct place *folder)
{
    char *columns[COLUMN_COUNT];
    char *rest = mount->line;

    for (size_t i = 0; i < COLUMN_COUNT; i++)
        columns[i] = strsep(&rest, " ");
    if (!rest)
        return false;

    if (strstr(rest, " - overlay "))
        mount->overlay_options = strrchr(rest, ' ') + 1;

    /* NFS gives every root as "/", and the true one in its source, "server:/path". */
    char *nfs = strstr(rest, " - nfs");
    char *exported = nfs ? strstr(nfs, ":/") : NULL;
    char *point = unescape(columns[COLUMN_POINT]);

    mount->id = strtol(columns[COLUMN_ID], NULL, 10);
    mount->device = columns[COLUMN_DEVICE];
    mount->root = unescape(exported ? strsep(&exported, " ") + 1 : columns[COLUMN_ROOT]);
    mount->point = point;

    char *held = mount->id == folder->mount_id ? folder->path : point;

    if (path_below(held, folder->path)) {
        mount->held_root = move_path(held, point, mount->root);
        mount->held_point = strdup(held);
    }
    return true;
}

static const struct mount *find_mount(const struct mounts *mounts, long id)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].id == id)
            return &mounts->items[i];
    }
    return NULL;
}

/* What the folder holds of an overlay, it holds of each layer. That counts as one more mount. */
static void add_layer(struct mounts *mounts, char *held_root, const char *layer)
{
    const int fd = held_root ? open(layer, O_PATH | O_CLOEXEC) : -1;
    struct place place;

    if (fd < 0)
        return;

    const bool can_add =
        find_place(fd, &place) && ARRAY_RESERVE(mounts->items, mounts->capacity, mounts->count + 1);
    const struct mount *below = can_add ? find_mount(mounts, place.mount_id) : NULL;
    char *held = below ? move_path(held_root, "/", place.path) : NULL;

    close(fd);
    if (held)
        mounts->items[mounts->count++] =
            (struct mount){.id = -1,
                           .device = below->device,
                           .held_root = move_path(held, below->point, below->root),
                           .held_point = held};
}

/* The options give the layers as they were typed, so a relative one can only be tried from here. */
static void add_layers(struct mounts *mounts, size_t index)
{
    char *options = mounts->items[index].overlay_options;
    char *held_root = mounts->items[index].held_root;

    for (char *value; (value = strsep(&options, ",\n"));) {
        const char *name = strsep(&value, "=");
        const bool is_upper = strcmp(name, "upperdir") == 0;
        const bool is_list = strcmp(name, "lowerdir") == 0;

        if (!value || !(is_upper || is_list || strcmp(name, "lowerdir+") == 0))
            continue;
        unescape(value);
        if (is_upper)
            mounts->items[index].upper = value;
        while (value)
            add_layer(mounts, held_root, strsep(&value, is_list ? ":" : ""));
    }
}

static void load(struct mounts *mounts)
{
    struct place folder;
    FILE *table =
        find_place(mounts->folder_fd, &folder) ? fopen("/proc/self/mountinfo", "re") : NULL;

    mounts_release(mounts);
    for (bool has_more = table != NULL; has_more;) {
        struct mount mount = {0};
        size_t bytes = 0;

        has_more = getline(&mount.line, &bytes, table) > 0 &&
                   ARRAY_RESERVE(mounts->items, mounts->capacity, mounts->count + 1) &&
                   parse_mount(&mount, &folder);
        if (has_more)
            mounts->items[mounts->count++] = mount;
        else
            free(mount.line);
    }
    if (table)
        fclose(table);
    for (size_t i = 0; i < mounts->count; i++)
        add_layers(mounts, i);
}

void mounts_release(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].line);
        free(mounts->items[i].held_root);
        free(mounts->items[i].held_point);
    }
    free(mounts->items);
    mounts->items = NULL;
    mounts->count = mounts->capacity = 0;
}

/* The table can mislead, as where one mount covers another, so the path that it gives is tried. */
static bool shows(const struct mount *mount, char *inner_path, int fd)
{
    char *path = move_path(inner_path, mount->held_root, mount->held_point);
    struct stat shown;
    struct stat opened;
    const bool is_shown = path && (stat(path, &shown) == 0 && fstat(fd, &opened) == 0
                                       ? is_same_file(&shown, &opened)
                                       : errno != ENOENT && errno != ENOTDIR);

    free(path);
    return is_shown;
}

/* Where a write to an overlay's file lands: its place in the upper layer, or the nearest folder. */
static int open_upper(const char *upper, char *inner_path)
{
    int fd = open(upper, O_PATH | O_CLOEXEC);
    char *rest;

    for (const char *name = strtok_r(inner_path, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        const int next_fd = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        if (next_fd < 0)
            break;
        close(fd);
        fd = next_fd;
    }
    return fd;
}

static bool holds(struct mounts *mounts, int fd, bool is_upper)
{
    struct place place;
    bool is_held = false;

    if (!find_place(fd, &place))
        return false;
    /* An automounter may have added it since. */
    if (!find_mount(mounts, place.mount_id))
        load(mounts);

    const struct mount *own = find_mount(mounts, place.mount_id);
    char *inner_path = own ? move_path(place.path, own->point, own->root) : NULL;

    for (size_t i = 0; inner_path && !is_held && i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];

        is_held = mount->held_root && mount->held_point &&
                  strcmp(mount->device, own->device) == 0 && shows(mount, inner_path, fd);
    }

    const int upper_fd =
        inner_path && own->upper && !is_held && !is_upper ? open_upper(own->upper, inner_path) : -1;

    free(inner_path);
    if (upper_fd >= 0) {
        is_held = holds(mounts, upper_fd, true);
        close(upper_fd);
    }
    return is_held;
}

bool mounts_folder_holds(struct mounts *mounts, int fd)
{
    return holds(mounts, fd, false);
}
