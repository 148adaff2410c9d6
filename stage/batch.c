#include "stage/batch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

/* From so many files on, one syncfs() is worth waiting for other programs' writes as well. */
#define MIN_BULK_SEGMENTS 16

void disk_init(struct disk *disk, const struct destination *destination, bool is_remote)
{
    struct statfs system;

    disk->destination = destination;
    disk->is_remote = is_remote;
    /* Those whose syncfs() is known to promise what fsync() does. FUSE's, for one, does not. */
    disk->can_sync_in_bulk =
        fstatfs(destination->fd, &system) == 0 &&
        (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
         system.f_type == BTRFS_SUPER_MAGIC || system.f_type == F2FS_SUPER_MAGIC ||
         system.f_type == OVERLAYFS_SUPER_MAGIC);
}

static bool is_bulk(const struct batch *batch, const struct disk *disk)
{
    return disk->can_sync_in_bulk && batch->count >= MIN_BULK_SEGMENTS;
}

/* A folder of the destination may be a mount of its own. */
static bool lies_on(const struct disk *disk, const struct partial *partial)
{
    return partial->folder->device == disk->destination->status.st_dev;
}

/* Has the disk, and not the cache, answer the reads that follow; and all of them at once. */
static void fetch_afresh(const struct segment *segment)
{
    const off_t offset = (off_t)segment->start.offset;
    const off_t bytes = (off_t)segment->end.offset - offset;

    posix_fadvise(segment->partial->fd, offset, segment->is_last ? 0 : bytes, POSIX_FADV_DONTNEED);
    posix_fadvise(segment->partial->fd, offset, bytes, POSIX_FADV_WILLNEED);
}

void batch_sync(struct batch *batch, const struct disk *disk)
{
    /* Where it fails, syncing each file tells which is at fault. */
    const bool is_disk_synced = is_bulk(batch, disk) && syncfs(disk->destination->fd) == 0;

    for (size_t i = 0; i < batch->count; i++) {
        struct segment *segment = &batch->segments[i];

        if (segment->is_abandoned)
            continue;
        if (!(is_disk_synced && lies_on(disk, segment->partial)) &&
            fsync(segment->partial->fd) != 0)
            segment->sync_errno = errno;
        else if (!disk->is_remote)
            fetch_afresh(segment);
    }
}

static bool name_or_note(const struct segment *segment, struct disk *disk, struct error *error)
{
    if (segment->sync_errno != 0)
        return error_set(error, "cannot write: %s", strerror(segment->sync_errno));
    if (!partial_verify(segment->partial, segment->start, segment->end, disk->block, error))
        return false;
    if (segment->is_last)
        return partial_name(segment->partial, disk->destination->origin, error);
    partial_note(segment->partial, segment->end);
    return true;
}

static void sync_names(const struct batch *batch, struct disk *disk)
{
    const struct folder *synced = NULL;

    for (size_t i = 0; i < batch->count; i++) {
        const struct partial *partial = batch->segments[i].partial;

        if (!partial->is_named || partial->folder == synced)
            continue;
        synced = partial->folder;
        if (is_bulk(batch, disk) && lies_on(disk, partial))
            disk->owes_bulk_sync = true;
        else if (fsync(synced->fd) != 0 && errno != EINVAL)
            disk->names_errno = errno;
    }
}

void batch_name(const struct batch *batch, struct disk *disk)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct segment *segment = &batch->segments[i];
        struct error *fault = &segment->partial->commit_fault;

        if (!segment->is_abandoned && !*fault->text)
            name_or_note(segment, disk, fault);
    }
    sync_names(batch, disk);
}

bool disk_finish(struct disk *disk, struct error *error)
{
    if (disk->owes_bulk_sync && syncfs(disk->destination->fd) != 0)
        disk->names_errno = errno;
    return disk->names_errno == 0 ||
           error_set(error, "the names of the copies may not be on disk: %s",
                     strerror(disk->names_errno));
}
