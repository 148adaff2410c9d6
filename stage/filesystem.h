/* The kinds of file system, and so which way a copy between two paths crosses the network. */
#pragma once

#include <tactus/client.h>

enum filesystem_kind {
    /*
     * One that only this kernel writes to, and that moves a file's times at the first write through
     * each new mapping. tmpfs, for one, does not.
     */
    FILESYSTEM_DISK,
    FILESYSTEM_SHARED,
    FILESYSTEM_OTHER,
};

enum filesystem_kind filesystem_kind_of(int fd);

/* TACTUS_WRITE from a local file system to one that is known to be shared; else TACTUS_READ. */
enum tactus_direction filesystem_guess_direction(const char *source, const char *destination);
