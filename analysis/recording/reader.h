/* Reads the files of recordings into an archive. */
#pragma once

#include "analysis/recording/archive.h"

#define ARCHIVE_ALL ((struct archive_span){INT64_MIN, INT64_MAX})
#define ARCHIVE_NONE ((struct archive_span){INT64_MAX, INT64_MIN})

/*
 * Reads into an archive that is zeroed but for what says how much to keep, and notes any damage.
 * The span is ARCHIVE_ALL or ARCHIVE_NONE; after the latter, the same files may be read again with
 * any other. Call archive_clear() whether or not it succeeds.
 */
bool archive_read(struct archive *archive, const struct archive_files *files,
                  struct archive_span span, struct notes *notes, struct error *error);
