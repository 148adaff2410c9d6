/* Gives part of an archive to an attributor, as a running scheduler would have. */
#pragma once

#include "analysis/attribution/attributor.h"
#include "analysis/recording/archive.h"

struct playback {
    const struct archive *archive;
    struct archive_span span; /* in which the events end */
    /* The run in question. The others of its name are called NAME#N, to keep them apart. */
    const struct job_key *subject;
    size_t ordinal;
    struct archive_span health_span; /* in which the records of its health were made */
    int64_t episodes_until_ns;       /* those that begin later are not wanted */
};

bool playback_run(const struct playback *playback, struct attribution_store *store,
                  struct error *error);
