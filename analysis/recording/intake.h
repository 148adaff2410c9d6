/* Takes the records of one file into an archive, in any order. Private to reader.c. */
#pragma once

#include "analysis/recording/archive.h"

/* Set `archive` and `span`, and zero the rest. */
struct intake {
    struct archive *archive;
    struct archive_span span;
    struct archive_epoch *epoch; /* NULL until a file's first start record */
    uint64_t chapter;            /* counts start records */
    uint64_t orphans;            /* collectives of this file whose pattern was lost */
};

/* Fails if so many jobs are more than the archive may have. */
bool intake_check_jobs(const struct archive *archive, size_t count, struct error *error);

bool intake_take(struct intake *intake, const struct record *record, struct error *error);
