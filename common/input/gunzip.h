/*
 * Reads a file as `zcat -f` does. zlib's gzread() would drop, without a word, a plain file that has
 * been joined to a gzipped one. Private to source.c.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GUNZIP_MAGIC "\x1f\x8b\x08"

struct gunzip;

/* NULL, with errno set, on failure. */
struct gunzip *gunzip_open(const char *path);
void gunzip_close(struct gunzip *gunzip);

enum gunzip_result {
    GUNZIP_READ,
    GUNZIP_FAILED, /* errno says why */
    GUNZIP_CUT_OFF,
    GUNZIP_DAMAGED,
};

/* `*count` is less than `room` only at the end, or after a fault. */
enum gunzip_result gunzip_read(struct gunzip *gunzip, char *bytes, size_t room, size_t *count);

/*
 * Takes back the last bytes that it gave, to unpack them. False if they were not plain, or memory
 * runs out.
 */
bool gunzip_unread(struct gunzip *gunzip, const char *bytes, size_t count);
