/*
 * Reads the kernel's device attributes. Each path is relative to `root`, which is /sys or a copy of
 * it. Containers hide parts of sysfs, so a missing file is never an error here. A read can take
 * milliseconds where the driver asks the firmware. Any thread may call.
 */
#pragma once

#include <glob.h>
#include <stdbool.h>

/* Room for the path of a device behind several PCI switches. */
#define SYSFS_TEXT_BYTES 512

/* Empty where the file is missing or cannot be read. */
struct sysfs_text {
    char text[SYSFS_TEXT_BYTES];
};

/* The root that a job sees: TACTUS_SYSFS, or else /sys. */
const char *sysfs_root(void);

/* The file's first line. */
struct sysfs_text sysfs_read(const char *root, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The absolute path, with every link followed. */
struct sysfs_text sysfs_resolve(const char *root, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The folders that match a shell pattern, each as ROOT/PATH. The caller calls globfree(). */
glob_t sysfs_glob(const char *root, const char *pattern);

/* A file that is kept open, because opening costs more than reading. A zeroed one is closed. */
struct sysfs_file {
    enum {
        SYSFS_CLOSED,
        SYSFS_OPEN,
        SYSFS_ABSENT, /* the last attempt to open it failed */
    } state;
    int fd;
};

/* Closes the file first, if it is open. */
void sysfs_file_open(struct sysfs_file *file, const char *root, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* False where the file is not open, or has been removed or replaced, as when a driver reloads. */
bool sysfs_file_read(const struct sysfs_file *file, struct sysfs_text *line);
void sysfs_file_close(struct sysfs_file *file);
