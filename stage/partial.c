#include "stage/partial.h"

#include "stage/partial_name.h"
#include "stage/version.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The same functions, with the widest vectors that this processor has. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#define OWNER_ACCESS (S_IRUSR | S_IWUSR)

/* Whatever stands under one of our names, opening it must neither follow it nor wait for it. */
#define OWN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* A sweep looks at so many slots, and on to the first free one. Each costs every file a lookup. */
#define SWEPT_SLOTS 4

struct own_name {
    char text[sizeof PARTIAL_PREFIX + PARTIAL_HASH_DIGITS + sizeof ".part"];
};

struct note {
    uint64_t version; /* of the original */
    uint64_t is_proved;
    struct mark mark;
};

void mark_advance(struct mark *mark, const void *block, size_t bytes)
{
    mark->offset += bytes;
    mark->digest = XXH3_64bits_withSeed(block, bytes, mark->digest);
}

static struct own_name own_name(const struct partial *partial, const char *ending)
{
    const uint64_t hash = XXH3_64bits_withSeed(partial->name, strlen(partial->name), partial->slot);
    struct own_name name;

    snprintf(name.text, sizeof name.text, PARTIAL_PREFIX "%016" PRIx64 ".%.4s", hash, ending);
    return name;
}

struct partial *partial_create(struct folder *folder, const char *path, const struct stat *original,
                               const struct permissions *permissions, ino_t replaced_inode)
{
    const size_t path_bytes = strlen(path) + 1;
    struct partial *partial = malloc(sizeof *partial + path_bytes);

    if (!partial)
        return NULL;
    *partial = (struct partial){.folder = folder_hold(folder),
                                .original = *original,
                                .permissions = *permissions,
                                .replaced_inode = replaced_inode,
                                .fd = -1,
                                .note_fd = -1};
    memcpy(partial->path, path, path_bytes);
    partial->name = basename(partial->path);
    return partial;
}

static void remove_note(const struct partial *partial)
{
    if (partial->is_taken_over || partial->note_fd >= 0)
        unlinkat(partial->folder->fd, own_name(partial, "note").text, 0);
}

void partial_destroy(struct partial *partial)
{
    if (partial->fd >= 0 && !partial->is_named) {
        remove_note(partial);
        unlinkat(partial->folder->fd, own_name(partial, "part").text, 0);
    }
    if (partial->note_fd >= 0)
        close(partial->note_fd);
    if (partial->fd >= 0)
        close(partial->fd);
    folder_release(partial->folder);
    free(partial);
}

/*
 * A second hard link could lead our writes to any file, and another user could read or change them.
 * The folder's owner is trusted: a server that maps users gives it all our files.
 * Where it is more open than the original now is, a reader may have it open already.
 */
static bool may_take_over(const struct partial *partial, int fd, const struct stat *status)
{
    struct stat folder;

    return S_ISREG(status->st_mode) && status->st_nlink == 1 &&
           !(status->st_mode & (S_IRWXG | S_IRWXO) &
             ~permissions_tightened(&partial->permissions, fd, status)) &&
           (status->st_uid == geteuid() ||
            (fstat(partial->folder->fd, &folder) == 0 && status->st_uid == folder.st_uid));
}

static enum partial_claim lock(const struct partial *partial, int fd, bool holds_no_other,
                               struct error *error)
{
    const struct own_name name = own_name(partial, "part");
    struct stat opened;
    struct stat named;

    /* Without locks in the file system, only our own copies can be waited for. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 &&
        (errno == EWOULDBLOCK || (partial->is_taken_over && !holds_no_other)))
        return PARTIAL_BUSY;
    /* The lock's last holder may have named it or removed it. */
    if (fstatat(partial->folder->fd, name.text, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        fstat(fd, &opened) != 0) {
        if (errno == ENOENT)
            return PARTIAL_BUSY;
        error_format(error, "cannot examine %s: %s", name.text, strerror(errno));
        return PARTIAL_FAILED;
    }
    if (!is_same_file(&opened, &named))
        return PARTIAL_BUSY;
    if (!partial->is_taken_over || may_take_over(partial, fd, &opened))
        return PARTIAL_CLAIMED;
    remove_note(partial);
    if (unlinkat(partial->folder->fd, name.text, 0) == 0)
        return PARTIAL_BUSY;
    error_format(error, "cannot remove %s: %s", name.text, strerror(errno));
    return PARTIAL_FAILED;
}

enum partial_claim partial_claim(struct partial *partial, bool holds_no_other, struct error *error)
{
    const struct own_name name = own_name(partial, "part");
    const int folder_fd = partial->folder->fd;
    int fd = openat(folder_fd, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                    permissions_initial(&partial->permissions) | OWNER_ACCESS);

    partial->is_taken_over = fd < 0 && errno == EEXIST;
    if (partial->is_taken_over) {
        fd = openat(folder_fd, name.text, O_RDWR | OWN_FLAGS);
        if (fd < 0 &&
            (errno == ENOENT || (errno == ELOOP && unlinkat(folder_fd, name.text, 0) == 0)))
            return PARTIAL_BUSY;
        if (fd < 0 && errno == EACCES) {
            partial->slot++;
            return partial_claim(partial, holds_no_other, error);
        }
    }
    if (fd < 0) {
        if (partial->is_taken_over)
            error_format(error, "%s is in its way: %s", name.text, strerror(errno));
        else
            error_format(error, "cannot create its copy: %s", strerror(errno));
        return PARTIAL_FAILED;
    }

    const enum partial_claim claim = lock(partial, fd, holds_no_other, error);

    if (claim == PARTIAL_CLAIMED)
        partial->fd = fd;
    else
        close(fd);
    return claim;
}

int partial_open_held(const struct partial *partial)
{
    return openat(partial->folder->fd, own_name(partial, "part").text, O_RDONLY | OWN_FLAGS);
}

/* False where the slot is free. */
static bool sweep_slot(struct folder *folder, const char *path, const struct stat *original,
                       unsigned slot)
{
    struct partial *partial = partial_create(folder, path, original, &(struct permissions){0}, 0);
    struct error ignored;

    if (!partial)
        return false;
    partial->slot = slot;

    const bool is_used = faccessat(folder->fd, own_name(partial, "part").text, F_OK, 0) == 0;

    if (is_used)
        partial_claim(partial, false, &ignored);
    partial_destroy(partial);
    return is_used;
}

void partial_sweep(struct folder *folder, const char *path, const struct stat *original)
{
    for (unsigned slot = 0; sweep_slot(folder, path, original, slot) || slot + 1 < SWEPT_SLOTS;)
        slot++;
}

struct mark partial_find_resumable(const struct partial *partial, void *block, bool *was_proved)
{
    const int fd =
        partial->is_taken_over
            ? openat(partial->folder->fd, own_name(partial, "note").text, O_RDONLY | OWN_FLAGS)
            : -1;
    const struct mark beginning = {0};
    struct error ignored; /* the copy then starts again */
    struct note note;

    *was_proved = false;
    if (fd < 0)
        return beginning;

    const bool is_sound = read(fd, &note, sizeof note) == sizeof note &&
                          note.version == version_of(&partial->original) &&
                          note.mark.offset < (uint64_t)partial->original.st_size &&
                          partial_verify(partial, beginning, note.mark, block, &ignored);

    close(fd);
    *was_proved = is_sound && note.is_proved;
    return is_sound ? note.mark : beginning;
}

bool partial_prepare(struct partial *partial, struct mark start, struct error *error)
{
    const off_t size = partial->original.st_size;

    if (partial->is_taken_over && ftruncate(partial->fd, (off_t)start.offset) != 0)
        return error_set(error, "cannot write: %s", strerror(errno));
    /* A file that cannot fit should not first cross the network. Not every file system can say. */
    if (size > (off_t)BLOCK_BYTES && fallocate(partial->fd, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return error_set(error, "cannot write: %s", strerror(errno));
    return true;
}

bool partial_verify(const struct partial *partial, struct mark start, struct mark end, void *block,
                    struct error *error)
{
    while (start.offset < end.offset) {
        const size_t bytes = block_bytes(start.offset, end.offset);

        for (size_t filled = 0; filled < bytes;) {
            const ssize_t count = pread(partial->fd, (char *)block + filled, bytes - filled,
                                        (off_t)(start.offset + filled));

            if (count <= 0)
                return error_set(error, "cannot read its copy back: %s",
                                 count < 0 ? strerror(errno) : "it is too short");
            filled += (size_t)count;
        }
        mark_advance(&start, block, bytes);
    }
    return start.digest == end.digest ||
           error_set(error, "its copy, read back, differs from what was written");
}

void partial_note(struct partial *partial, struct mark mark)
{
    const struct own_name name = own_name(partial, "note");
    const struct note note = {version_of(&partial->original), partial->is_proved, mark};

    if (partial->note_fd < 0) {
        unlinkat(partial->folder->fd, name.text, 0);
        partial->note_fd = openat(partial->folder->fd, name.text,
                                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, OWNER_ACCESS);
    }
    if (partial->note_fd >= 0 && pwrite(partial->note_fd, &note, sizeof note, 0) != sizeof note)
        remove_note(partial);
}

/* A run that passed this one while it was stopped may have named a copy of a later version. */
static bool check_not_overtaken(const struct partial *partial, const struct origin *origin,
                                struct error *error)
{
    struct stat status;

    if (fstatat(partial->folder->fd, partial->name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        status.st_ino == partial->replaced_inode)
        return true;
    if (fstatat(origin->fd, partial->path, &status, 0) != 0)
        return error_set(error, "cannot open: %s", strerror(errno));
    return version_check(&status, &partial->original, error);
}

bool partial_name(struct partial *partial, const struct origin *origin, struct error *error)
{
    const struct permissions *permissions = &partial->permissions;
    const int folder_fd = partial->folder->fd;

    remove_note(partial);
    if (!check_not_overtaken(partial, origin, error))
        return false;
    if (renameat(folder_fd, own_name(partial, "part").text, folder_fd, partial->name) != 0)
        return error_set(error, "cannot give its copy that name: %s", strerror(errno));
    partial->is_named = true;
    /* Only now, so that a killed run leaves nothing that the next may not write to. */
    if (partial->is_taken_over || !permissions_are_initial(permissions) ||
        (permissions_initial(permissions) & OWNER_ACCESS) != OWNER_ACCESS)
        permissions_grant(permissions, partial->fd);
    return true;
}
