#include "scheduler/recording/record_file.h"

#include "common/wire/record.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PRIVATE_MODE (S_IRUSR | S_IWUSR)
#define ACL_ATTRIBUTE "system.posix_acl_access"

/* It outlasts a truncation, which the start record does not. */
#define SUFFIX_ATTRIBUTE "user.tactus.last_suffix"

/* Far more than a start record takes. */
#define HEAD_BYTES 4096

static bool fail(const struct record_file *file, struct error *error)
{
    return error_set(error, "cannot record to %s: %s", file->path, strerror(errno));
}

static bool refuse(const struct record_file *file, struct error *error)
{
    return error_set(error, "%s holds something that is not a recording; name another file",
                     file->path);
}

/* Its owner could read every tenant's records, whatever its mode. Root can do that anyway. */
static bool check_owner(const struct record_file *file, const struct stat *status,
                        struct error *error)
{
    return status->st_uid == geteuid() || status->st_uid == 0 ||
           error_set(error,
                     "%s belongs to user %u, and the scheduler is user %u; remove it, change its "
                     "owner, or name another file",
                     file->path, status->st_uid, geteuid());
}

/* Before it is opened, which would follow another user's link or wake the reader of a pipe. */
static bool check_name(const struct record_file *file, struct error *error)
{
    struct stat status;

    return lstat(file->path, &status) != 0 || check_owner(file, &status, error);
}

/* A crash or a full disk may have cut the first record short, and more may follow the cut. */
static bool is_torn_start(const uint8_t *head, size_t count)
{
    static const char first_key[] = "\xa7unix_ns";
    const size_t key_offset = RECORD_HEAD_BYTES + 1;

    return memmem(head, count, RECORD_START_TYPE, strlen(RECORD_START_TYPE)) ||
           (record_frame_bytes(head) > count &&
            (count <= key_offset ||
             strncmp((const char *)head + key_offset, first_key,
                     count - key_offset < strlen(first_key) ? count - key_offset
                                                            : strlen(first_key)) == 0));
}

static void take_start(struct record_file *file, const struct record_start *start)
{
    const int64_t origin_ns = start->origin_ns ? start->origin_ns : start->unix_ns;

    if (start->last_suffix > file->last_suffix)
        file->last_suffix = start->last_suffix;
    if (file->fd >= 0)
        return;
    file->series_ns = start->series_ns ? start->series_ns : origin_ns;
    file->series_place = start->series_place;
}

static bool check_first_record(struct record_file *file, const uint8_t *head, size_t count,
                               struct error *error)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    enum codec_result result = CODEC_MALFORMED;
    struct record record;

    if (!zone)
        return error_no_memory(error);
    if (record_frame_bytes(head) <= count)
        result = record_decode(head, zone, &record, error);
    msgpack_zone_free(zone);
    if (result == CODEC_OTHER_VERSION)
        return error_wrap(error, "cannot append to %s: ", file->path);
    if (result == CODEC_DECODED && record.type == RECORD_START)
        take_start(file, &record.as.start);
    return result != CODEC_MALFORMED || is_torn_start(head, count) || refuse(file, error);
}

static bool check_content(struct record_file *file, int fd, struct error *error)
{
    uint8_t head[HEAD_BYTES] = RECORD_BLANK_HEAD;
    const ssize_t count = pread(fd, head, sizeof head, 0);

    if (count <= 0)
        return count == 0 || fail(file, error);
    if (record_frame_bytes(head) == 0)
        return refuse(file, error);
    if (count >= RECORD_HEAD_BYTES)
        return check_first_record(file, head, (size_t)count, error);
    /* Readers know a recording by the head of its first frame, so that must be whole. */
    return write(fd, head + count, (size_t)(RECORD_HEAD_BYTES - count)) > 0 || fail(file, error);
}

/* So that whoever could read the older file can read this one, and nobody else. */
static bool inherit_access(int fd, int older_fd)
{
    char acl[XATTR_SIZE_MAX];
    const ssize_t acl_bytes = fgetxattr(older_fd, ACL_ATTRIBUTE, acl, sizeof acl);
    struct stat older;

    if (fstat(older_fd, &older) != 0)
        return false;

    const bool has_group = fchown(fd, (uid_t)-1, older.st_gid) == 0;

    if (acl_bytes <= 0)
        fremovexattr(fd, ACL_ATTRIBUTE);

    const bool has_acl =
        acl_bytes <= 0 || fsetxattr(fd, ACL_ATTRIBUTE, acl, (size_t)acl_bytes, 0) == 0;

    return fchmod(fd, older.st_mode & (S_IRWXU | S_IRWXO | (has_group && has_acl ? S_IRWXG : 0))) ==
           0;
}

static bool is_open_to_all(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_mode & (S_IROTH | S_IWOTH));
}

/* A file that is open to all has its mode from a umask. One that is not has it from its owner. */
static bool close_to_others(const struct record_file *file, int fd, struct error *error)
{
    if (!is_open_to_all(fd) || (file->fd >= 0 && is_open_to_all(file->fd)))
        return true;
    if (fchmod(fd, PRIVATE_MODE) != 0)
        return error_set(error,
                         "%s is open to every user, and its mode cannot be changed: %s; run chmod "
                         "o-rw on it, or name another file",
                         file->path, strerror(errno));
    log_info(file->log, "%s was open to every user, and now has the mode 600", file->path);
    return true;
}

static bool claim(struct record_file *file, int fd, bool is_created, struct error *error)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return fail(file, error);
    if (!S_ISREG(status.st_mode))
        return refuse(file, error);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error, "another scheduler is recording to %s", file->path);
    if (!is_created)
        return check_owner(file, &status, error) && check_content(file, fd, error) &&
               close_to_others(file, fd, error);
    /* A file system that has no modes refuses these, and then none can be kept. */
    if (file->fd < 0 || !inherit_access(fd, file->fd))
        fchmod(fd, PRIVATE_MODE);
    return true;
}

static void note_suffix(struct record_file *file, const char *digits)
{
    const uint64_t suffix = strtoull(digits, NULL, 10);

    if (suffix > file->last_suffix && suffix < INT64_MAX)
        file->last_suffix = suffix;
}

/* Where the file system has no such attributes, the start record must do. */
static void keep_last_suffix(struct record_file *file)
{
    char text[sizeof "18446744073709551615"] = "";

    fgetxattr(file->fd, SUFFIX_ATTRIBUTE, text, sizeof text - 1);
    note_suffix(file, text);
    snprintf(text, sizeof text, "%" PRIu64, file->last_suffix);
    fsetxattr(file->fd, SUFFIX_ATTRIBUTE, text, strlen(text), 0);
}

/* Moves to whatever file has the path now, or to a new one. */
static bool open_path(struct record_file *file, struct error *error)
{
    if (!check_name(file, error))
        return false;

    const int flags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
    const int created = open(file->path, flags | O_EXCL, PRIVATE_MODE);
    const int fd = created >= 0 ? created : open(file->path, flags, PRIVATE_MODE);

    if (fd < 0)
        return fail(file, error);
    if (!claim(file, fd, created >= 0, error)) {
        close(fd);
        return false;
    }
    if (file->fd >= 0)
        close(file->fd);
    file->fd = fd;
    file->is_displaced = false;
    file->bytes = (uint64_t)lseek(fd, 0, SEEK_END);
    keep_last_suffix(file);
    return true;
}

static bool open_stream(struct record_file *file, struct error *error)
{
    struct stat status;

    if (!check_name(file, error))
        return false;
    /* Without O_NONBLOCK, a pipe that nobody reads would hang here. */
    file->fd = open(file->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0 || fcntl(file->fd, F_SETFL, O_APPEND) != 0 || fstat(file->fd, &status) != 0)
        return fail(file, error);
    return check_owner(file, &status, error);
}

/* Older files may have been compressed, so whatever follows the number is ignored. */
static void find_last_suffix(struct record_file *file)
{
    char folder_path[PATH_MAX];
    const char *slash = strrchr(file->path, '/');
    const char *name = slash ? slash + 1 : file->path;
    const size_t length = strlen(name);

    snprintf(folder_path, sizeof folder_path, "%s", file->path);

    DIR *folder = opendir(dirname(folder_path));

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, length) == 0 && entry->d_name[length] == '.' &&
            isdigit((unsigned char)entry->d_name[length + 1]))
            note_suffix(file, entry->d_name + length + 1);
    }
    if (folder)
        closedir(folder);
}

bool record_file_open(struct record_file *file, const char *path, struct log *log,
                      struct error *error)
{
    struct stat status;
    const bool is_stream =
        stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));

    *file =
        (struct record_file){.path = strdup(path), .log = log, .fd = -1, .is_regular = !is_stream};
    if (!file->path)
        return error_no_memory(error);
    if (is_stream)
        return open_stream(file, error);
    if (!open_path(file, error))
        return false;
    if (file->series_ns != 0)
        file->series_place += file->bytes;

    /* It is the file that rotates, and not a link to it. */
    char *target = realpath(path, NULL);

    if (target) {
        free(file->path);
        file->path = target;
    }
    find_last_suffix(file);
    return true;
}

void record_file_close(struct record_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
}

static bool has_its_path(const struct record_file *file, const struct stat *own)
{
    struct stat named;

    return stat(file->path, &named) == 0 && named.st_dev == own->st_dev &&
           named.st_ino == own->st_ino;
}

bool record_file_follow(struct record_file *file, bool *is_new, struct error *error)
{
    struct stat own = {0};

    if (!file->is_regular)
        return true;
    /* Over NFS this fails once the file has been deleted. */
    if (fstat(file->fd, &own) != 0 || !has_its_path(file, &own)) {
        if (open_path(file, error))
            return *is_new = true;
        /* Where the path cannot be had, a file that was only renamed will do. */
        if (own.st_nlink == 0)
            return false;
        if (!file->is_displaced)
            log_warning(file->log, "%s; the file that was renamed goes on growing", error->text);
        file->is_displaced = true;
    }
    if ((uint64_t)own.st_size == file->bytes)
        return true;
    if (!check_content(file, file->fd, error))
        return false;
    file->bytes = (uint64_t)lseek(file->fd, 0, SEEK_END);
    return *is_new = true;
}

bool record_file_rotate(struct record_file *file, struct error *error)
{
    char older[PATH_MAX + sizeof ".18446744073709551615"];
    struct stat own;

    if (fstat(file->fd, &own) != 0 || !has_its_path(file, &own))
        return open_path(file, error);
    find_last_suffix(file);
    /* The folder may be one that cannot be listed. */
    do
        snprintf(older, sizeof older, "%s.%" PRIu64, file->path, ++file->last_suffix);
    while (access(older, F_OK) == 0);
    if (rename(file->path, older) != 0)
        return error_set(error, "cannot rotate %s: %s", file->path, strerror(errno));
    return open_path(file, error);
}

enum append_result record_file_append(struct record_file *file, const char *bytes, size_t count,
                                      struct error *error)
{
    const uint64_t before = file->bytes;

    for (size_t left = count; left > 0;) {
        const ssize_t written = write(file->fd, bytes + count - left, left);

        if (written <= 0) {
            error_format(error, "cannot write %s: %s", file->path, strerror(errno));
            return APPEND_FAILED;
        }
        left -= (size_t)written;
        file->bytes += (uint64_t)written;
    }
    if (!file->is_regular || before == 0 || lseek(file->fd, 0, SEEK_CUR) != (off_t)count ||
        ftruncate(file->fd, 0) != 0)
        return APPEND_DONE;
    file->bytes = 0;
    return APPEND_EMPTIED;
}
