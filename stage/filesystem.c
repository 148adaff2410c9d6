#include "stage/filesystem.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

static enum filesystem_kind kind_of(const struct statfs *system)
{
    switch ((uint32_t)system->f_type) {
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
        return FILESYSTEM_DISK;
    case 0x6969:     /* NFS */
    case 0x0bd00bd0: /* Lustre */
    case 0x47504653: /* GPFS */
    case 0x19830326: /* BeeGFS */
    case 0x00c36400: /* Ceph */
    case 0x18031977: /* Weka */
    case 0xaad7aaea: /* PanFS */
    case 0xff534d42: /* CIFS */
    case 0xfe534d42: /* SMB2 */
    case 0x65735546: /* FUSE, as object stores are mounted */
        return FILESYSTEM_SHARED;
    default:
        return FILESYSTEM_OTHER;
    }
}

enum filesystem_kind filesystem_kind_of(int fd)
{
    struct statfs system;

    return fstatfs(fd, &system) == 0 ? kind_of(&system) : FILESYSTEM_OTHER;
}

/* Going by the nearest folder that exists. */
static bool is_shared(const char *path)
{
    char parts[PATH_MAX];
    char *folder = parts;
    struct statfs system;

    snprintf(parts, sizeof parts, "%s", path);
    while (statfs(folder, &system) != 0) {
        if (errno != ENOENT || strcmp(folder, ".") == 0)
            return false;
        folder = dirname(folder);
    }
    return kind_of(&system) == FILESYSTEM_SHARED;
}

enum tactus_direction filesystem_guess_direction(const char *source, const char *destination)
{
    return is_shared(destination) && !is_shared(source) ? TACTUS_WRITE : TACTUS_READ;
}
