#include "stage/version.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/xattr.h>
#include <time.h>
#include <xxhash.h>

/* Reading less than this takes about as long as a proof and a receipt. */
#define MIN_PROVED_BYTES (64 << 10)

#define RECEIPT_NAME "user.tactus.receipt"

struct receipt {
    uint64_t version;
    uint64_t digest;
};

uint64_t version_of(const struct stat *status)
{
    const int64_t traits[] = {(int64_t)status->st_dev, (int64_t)status->st_ino,
                              status->st_size,         status->st_mtim.tv_sec,
                              status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
                              status->st_ctim.tv_nsec};

    return XXH3_64bits(traits, sizeof traits);
}

bool version_check(const struct stat *now, const struct stat *before, struct error *error)
{
    struct stat expected = *before;

    if (now->st_nlink == 0 && before->st_nlink > 0)
        return error_set(error, "it was removed or replaced while it was being copied");
    /* Replacing a hard link to it in the destination moves its time of change. */
    if (now->st_nlink != before->st_nlink)
        expected.st_ctim = now->st_ctim;
    return (version_of(now) == version_of(&expected) && now->st_mode == before->st_mode &&
            now->st_gid == before->st_gid) ||
           error_set(error, "it changed while it was being copied");
}

/* Files are stamped from the coarse clock. A time with no fraction may be cut to seconds. */
static bool has_tick_ended(struct timespec changed)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return now.tv_sec > changed.tv_sec ||
           (now.tv_sec == changed.tv_sec && changed.tv_nsec > 0 && now.tv_nsec > changed.tv_nsec);
}

/*
 * The kernel grants a read lease only while no one has the file open or mapped for writing, and
 * only to its owner or root. A writer who comes before we let go would send us SIGIO, which kills;
 * SIGURG does nothing.
 */
static bool has_no_writer(int fd)
{
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0 &&
           fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

bool version_prove(int fd, const struct stat *status, enum filesystem_kind kind)
{
    return kind == FILESYSTEM_DISK && status->st_size >= MIN_PROVED_BYTES &&
           has_tick_ended(status->st_ctim) && has_no_writer(fd);
}

bool receipt_read(int copy_fd, const struct stat *original, uint64_t *digest)
{
    struct receipt receipt;

    if (original->st_size < MIN_PROVED_BYTES ||
        fgetxattr(copy_fd, RECEIPT_NAME, &receipt, sizeof receipt) != sizeof receipt)
        return false;
    *digest = receipt.digest;
    return receipt.version == version_of(original);
}

void receipt_write(int copy_fd, const struct stat *original, uint64_t digest)
{
    const struct receipt receipt = {version_of(original), digest};

    fsetxattr(copy_fd, RECEIPT_NAME, &receipt, sizeof receipt, 0);
}
