#include "stage/existing.h"

#include "common/base/array.h"
#include "common/base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define COPY_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct copy {
    const struct folder *folder;
    const char *path; /* of the original */
    int fd;
    struct stat status;
};

/* Whether the copy's time is the original's, as finely as its file system keeps times. */
static bool has_time_of(struct timespec copy, struct timespec original)
{
    static const long ticks_ns[] = {1, 100, MICROSECOND_NS, MILLISECOND_NS, SECOND_NS};

    for (size_t i = 0; i < COUNT_OF(ticks_ns); i++) {
        if (copy.tv_nsec == original.tv_nsec - original.tv_nsec % ticks_ns[i])
            return copy.tv_sec == original.tv_sec;
    }
    return false;
}

static bool looks_current(const struct stat *copy, const struct stat *original)
{
    return S_ISREG(copy->st_mode) && copy->st_size == original->st_size &&
           has_time_of(copy->st_mtim, original->st_mtim);
}

static bool has_receipt(int folder_fd, const char *path, const struct stat *original)
{
    const int fd = openat(folder_fd, path, COPY_FLAGS);
    uint64_t digest;

    if (fd < 0)
        return false;

    const bool is_found = receipt_read(fd, original, &digest);

    close(fd);
    return is_found;
}

void existing_plan(const struct examiner *examiner, const char *path, const struct stat *original)
{
    struct pacer *pacer = &examiner->copier->pacer;
    const int folder_fd = examiner->destination->fd;
    const uint64_t bytes = (uint64_t)original->st_size;
    struct stat copy;

    if (fstatat(folder_fd, path, &copy, AT_SYMLINK_NOFOLLOW) != 0 ||
        !looks_current(&copy, original)) {
        pacer_plan(pacer, MOVE_READ_SOURCE, bytes);
        pacer_plan(pacer, MOVE_WRITE_COPY, bytes);
    } else if (!pacer->options->trusts_times) {
        pacer_plan(pacer, MOVE_CHECK_SOURCE, has_receipt(folder_fd, path, original) ? 0 : bytes);
        pacer_plan(pacer, MOVE_CHECK_COPY, bytes);
    }
}

/* Another hard link to it may be a source file. */
static bool may_alter(const struct examiner *examiner, const struct copy *copy)
{
    struct error ignored;

    return copy->status.st_nlink == 1 &&
           guard_check_entry(examiner->destination->guard, copy->folder->fd, basename(copy->path),
                             &ignored);
}

/* False where only replacing it will give it the right permissions. */
static bool tighten(const struct examiner *examiner, const struct copy *copy,
                    const struct stat *original)
{
    const struct permissions permissions =
        destination_permissions(examiner->destination, copy->folder, copy->path, original);
    const mode_t mode = permissions_tightened(&permissions, copy->fd, &copy->status);

    return (mode == (copy->status.st_mode & ACCESSPERMS) ||
            (may_alter(examiner, copy) && fchmod(copy->fd, mode) == 0)) &&
           permissions_admit_owner(&permissions, &copy->status);
}

/* Here and below, what cannot be read counts as stale. Copying it will tell the reason. */
static bool compare(const struct examiner *examiner, const struct copy *copy,
                    const struct original *original)
{
    struct copier *copier = examiner->copier;
    struct pacer *pacer = &copier->pacer;
    struct mark mark = {0};
    struct error ignored;
    struct stat now;

    while (mark.offset < (uint64_t)copy->status.st_size) {
        const uint64_t offset = mark.offset;
        const size_t bytes = block_bytes(offset, (uint64_t)copy->status.st_size);

        if (!pacer_move(pacer, MOVE_CHECK_SOURCE, original->fd, copier->block, offset, bytes,
                        &ignored) ||
            !pacer_move(pacer, MOVE_CHECK_COPY, copy->fd, examiner->block, offset, bytes,
                        &ignored) ||
            memcmp(copier->block, examiner->block, bytes) != 0)
            return false;
        mark_advance(&mark, copier->block, bytes);
        committer_flush_if_due(copier->committer);
    }
    if (fstat(original->fd, &now) != 0 || version_of(&now) != version_of(&original->status) ||
        !looks_current(&copy->status, &now))
        return false;
    if (original->is_proved && may_alter(examiner, copy))
        receipt_write(copy->fd, &original->status, mark.digest);
    return true;
}

static bool holds_content(const struct examiner *examiner, const struct copy *copy,
                          const struct stat *status)
{
    struct copier *copier = examiner->copier;
    struct mark end = {.offset = (uint64_t)status->st_size};
    struct original original;
    struct error ignored;
    uint64_t digest;

    if (receipt_read(copy->fd, status, &digest))
        return copier_digest(copier, MOVE_CHECK_COPY, copy->fd, &end, &ignored) &&
               end.digest == digest;
    if (!copier_open(copier, examiner->destination->origin, copy->path, &original, &ignored))
        return false;

    const bool is_equal = compare(examiner, copy, &original);

    close(original.fd);
    return is_equal;
}

static bool is_current(const struct examiner *examiner, const struct copy *copy,
                       const struct stat *original)
{
    struct pacer *pacer = &examiner->copier->pacer;
    const uint64_t compared_bytes = pacer->tally->compared_bytes;

    if (!tighten(examiner, copy, original) || !looks_current(&copy->status, original))
        return false;
    if (pacer->options->trusts_times || holds_content(examiner, copy, original))
        return true;
    /* The plan was only to compare it. */
    pacer_replan(pacer, pacer->options->direction == TACTUS_READ
                            ? (int64_t)(pacer->tally->compared_bytes - compared_bytes)
                            : original->st_size);
    return false;
}

bool existing_examine(const struct examiner *examiner, const struct folder *folder,
                      const char *path, const struct stat *original, struct existing *existing,
                      struct error *error)
{
    struct copy copy = {.folder = folder, .path = path, .fd = -1};

    *existing = (struct existing){0};
    if (fstatat(folder->fd, basename(path), &copy.status, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    existing->inode = copy.status.st_ino;
    existing->is_current = is_same_file(&copy.status, original);
    if (!existing->is_current && S_ISREG(copy.status.st_mode))
        copy.fd = openat(folder->fd, basename(path), COPY_FLAGS);
    if (copy.fd >= 0) {
        existing->is_current =
            fstat(copy.fd, &copy.status) == 0 && is_current(examiner, &copy, original);
        close(copy.fd);
    }
    return existing->is_current ||
           guard_check_entry(examiner->destination->guard, folder->fd, basename(path), error);
}
