/*
 * A file's version is a hash of its identity, size and times. Those need not move when its content
 * does: a write in the same tick of the clock leaves them alone, and so does a write to a mapped
 * page that is already dirty. A version is *proved* where neither can follow.
 *
 * A receipt is an extended attribute of a copy. It gives the digest of a proved version of the
 * original, and says nothing of the copy, which anyone may have changed since.
 */
#pragma once

#include "common/base/error.h"
#include "stage/filesystem.h"

#include <sys/stat.h>

uint64_t version_of(const struct stat *status);

/* Fails where the file's status shows that it is no longer the file that it was `before`. */
bool version_check(const struct stat *now, const struct stat *before, struct error *error);

/*
 * Whether any later write will change the version. Ask after taking `status` and before reading.
 * It does not try for a file that is as cheap to read again.
 */
bool version_prove(int fd, const struct stat *status, enum filesystem_kind kind);

/* False unless the copy has a receipt for this version. */
bool receipt_read(int copy_fd, const struct stat *original, uint64_t *digest);

/* Failing costs only that the next run reads the original. */
void receipt_write(int copy_fd, const struct stat *original, uint64_t digest);
