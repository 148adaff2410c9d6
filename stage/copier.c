#include "stage/copier.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/*
 * Reading a shared file twice may cross the network twice, so it is done only where the file has
 * changed this lately. Linux writes dirty pages out within about 35 s, and clocks differ a little.
 */
#define RECENT_CHANGE_S 60

bool copier_open(struct copier *copier, const struct origin *origin, const char *path,
                 struct original *original, struct error *error)
{
    /* It may have become a pipe meanwhile. */
    const int fd = openat(origin->fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, "cannot open: %s", strerror(errno));
    if (fstat(fd, &original->status) != 0 || !S_ISREG(original->status.st_mode)) {
        close(fd);
        return error_set(error, "it changed while it was being copied");
    }
    if (copier->device != original->status.st_dev)
        copier->kind = filesystem_kind_of(fd);
    copier->device = original->status.st_dev;
    original->fd = fd;
    original->is_shared = copier->kind == FILESYSTEM_SHARED;
    original->is_proved = version_prove(fd, &original->status, copier->kind);
    if (original->status.st_size > (off_t)BLOCK_BYTES)
        posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return true;
}

bool copier_digest(struct copier *copier, enum move move, int fd, struct mark *end,
                   struct error *error)
{
    struct mark mark = {0};

    while (mark.offset < end->offset) {
        const size_t bytes = block_bytes(mark.offset, end->offset);

        if (!pacer_move(&copier->pacer, move, fd, copier->block, mark.offset, bytes, error))
            return false;
        mark_advance(&mark, copier->block, bytes);
        committer_flush_if_due(copier->committer);
    }
    *end = mark;
    return true;
}

static bool check_status(const struct original *original, struct stat *now, struct error *error)
{
    if (fstat(original->fd, now) != 0)
        return error_set(error, "cannot read: %s", strerror(errno));
    return version_check(now, &original->status, error);
}

/* Whether the original, read again up to the mark, is what it was. Reading is not in the plan. */
static bool check_content(struct copier *copier, const struct original *original, struct mark mark,
                          struct error *error)
{
    struct mark again = mark;

    if (original->is_shared && copier->pacer.options->direction == TACTUS_READ)
        pacer_replan(&copier->pacer, (int64_t)mark.offset);
    return copier_digest(copier, original->is_shared ? MOVE_CHECK_SOURCE : MOVE_CHECK_LOCAL,
                         original->fd, &again, error) &&
           (again.digest == mark.digest ||
            error_set(error, "it changed while it was being copied"));
}

static bool check_whole(struct copier *copier, const struct original *original,
                        const struct segment *last, struct error *error)
{
    struct stat now;

    if (!check_status(original, &now, error))
        return false;
    if (last->partial->is_proved && version_of(&now) == version_of(&original->status)) {
        receipt_write(last->partial->fd, &original->status, last->end.digest);
        return true;
    }
    if (original->is_shared && now.st_ctime < time(NULL) - RECENT_CHANGE_S)
        return true;
    return check_content(copier, original, last->end, error);
}

/* As much of an earlier run's work as is known to be the original's content. */
static struct mark find_start(struct copier *copier, const struct original *original,
                              struct partial *partial)
{
    struct error ignored; /* the copy then starts again */
    bool was_proved;
    const struct mark mark = partial_find_resumable(partial, copier->block, &was_proved);

    partial->is_proved = original->is_proved;
    if (mark.offset == 0 || was_proved)
        return mark;
    if (!copier->pacer.options->trusts_times)
        return check_content(copier, original, mark, &ignored) ? mark : (struct mark){0};
    /* What is taken on trust must earn no receipt. */
    partial->is_proved = false;
    return mark;
}

static bool copy_block(struct copier *copier, const struct original *original,
                       struct segment *segment, struct error *error)
{
    struct pacer *pacer = &copier->pacer;
    const uint64_t offset = segment->end.offset;
    const size_t bytes = block_bytes(offset, (uint64_t)original->status.st_size);

    if (!pacer_move(pacer, MOVE_READ_SOURCE, original->fd, copier->block, offset, bytes, error))
        return false;
    mark_advance(&segment->end, copier->block, bytes);
    return pacer_move(pacer, MOVE_WRITE_COPY, segment->partial->fd, copier->block, offset, bytes,
                      error);
}

/* Leaves the last segment to the caller. */
static bool copy_segments(struct copier *copier, const struct original *original,
                          struct segment *segment, struct error *error)
{
    struct partial *partial = segment->partial;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, original->status.st_mtim};
    struct stat now;

    segment->start = segment->end = find_start(copier, original, partial);
    if (!partial_prepare(partial, segment->start, error))
        return false;
    copier->pacer.tally->resumed_bytes += segment->start.offset;
    pacer_replan(&copier->pacer, -(int64_t)segment->start.offset);
    while (segment->end.offset < (uint64_t)original->status.st_size) {
        const uint64_t bytes = segment->end.offset - segment->start.offset;

        if (bytes > 0 && committer_is_due(copier->committer, bytes)) {
            if (!check_status(original, &now, error))
                return false;
            committer_add(copier->committer, segment);
            segment->start = segment->end;
        }
        if (!copy_block(copier, original, segment, error))
            return false;
    }
    if (!check_whole(copier, original, segment, error))
        return false;
    /* The next run copies a file whose time differs, without comparing it. */
    return futimens(partial->fd, times) == 0 ||
           error_set(error, "cannot set the time of its copy: %s", strerror(errno));
}

bool copier_copy(struct copier *copier, const struct original *original, struct partial *partial,
                 struct error *error)
{
    struct segment segment = {.partial = partial};

    segment.is_abandoned = !copy_segments(copier, original, &segment, error);
    segment.is_last = true;
    committer_add(copier->committer, &segment);
    /* The room that it took may be what the next file needs. */
    if (segment.is_abandoned && segment.end.offset > 0)
        committer_drain(copier->committer);
    return !segment.is_abandoned;
}
