#include "common/nic/sysfs.h"

#include "common/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A copy of sysfs may have a FIFO where a file should be, which must not block us. */
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_CLOEXEC)

const char *sysfs_root(void)
{
    const char *root = getenv("TACTUS_SYSFS");

    return root && *root ? root : "/sys";
}

__attribute__((format(printf, 3, 0))) static void locate(char path[PATH_MAX], const char *root,
                                                         const char *format, va_list arguments)
{
    char relative[SYSFS_TEXT_BYTES];

    vsnprintf(relative, sizeof relative, format, arguments);
    snprintf(path, PATH_MAX, "%s/%s", root, relative);
}

static bool read_first_line(int fd, struct sysfs_text *line)
{
    const ssize_t length = pread(fd, line->text, sizeof line->text - 1, 0);

    line->text[length > 0 ? length : 0] = '\0';
    line->text[strcspn(line->text, "\r\n")] = '\0';
    return length >= 0;
}

struct sysfs_text sysfs_read(const char *root, const char *format, ...)
{
    struct sysfs_text line = {""};
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    locate(path, root, format, arguments);
    va_end(arguments);

    const int fd = open(path, OPEN_FLAGS);

    if (fd >= 0) {
        read_first_line(fd, &line);
        close(fd);
    }
    return line;
}

struct sysfs_text sysfs_resolve(const char *root, const char *format, ...)
{
    struct sysfs_text result = {""};
    char path[PATH_MAX];
    char resolved[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    locate(path, root, format, arguments);
    va_end(arguments);

    if (realpath(path, resolved) && strlen(resolved) < sizeof result.text)
        memcpy(result.text, resolved, strlen(resolved));
    return result;
}

glob_t sysfs_glob(const char *root, const char *pattern)
{
    glob_t found = {0};

    glob(text_format("%s/%s", root, pattern).text, GLOB_ONLYDIR, NULL, &found);
    return found;
}

void sysfs_file_open(struct sysfs_file *file, const char *root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    locate(path, root, format, arguments);
    va_end(arguments);

    sysfs_file_close(file);
    file->fd = open(path, OPEN_FLAGS);
    file->state = file->fd >= 0 ? SYSFS_OPEN : SYSFS_ABSENT;
}

bool sysfs_file_read(const struct sysfs_file *file, struct sysfs_text *line)
{
    struct stat status;

    return file->state == SYSFS_OPEN && fstat(file->fd, &status) == 0 && status.st_nlink > 0 &&
           read_first_line(file->fd, line);
}

void sysfs_file_close(struct sysfs_file *file)
{
    if (file->state == SYSFS_OPEN)
        close(file->fd);
    file->state = SYSFS_CLOSED;
}
