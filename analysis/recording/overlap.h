/*
 * Tells why several schedulers have records of one time: they ran side by side, as a standby does,
 * or one ran after the other and the clock was set back. Private to this folder.
 */
#pragma once

#include "analysis/recording/archive.h"

enum overlap {
    OVERLAP_NONE,      /* no job of one ran while a job of another did */
    OVERLAP_FAILOVER,  /* side by side, since a job passed between them */
    OVERLAP_PLAUSIBLE, /* side by side, since nothing says otherwise */
    OVERLAP_AMBIGUOUS, /* either: one may have appended to the other's file */
    OVERLAP_SETBACK,   /* in turn, since a host reports to one scheduler at a time */
    OVERLAPS,
};

/* Adds it to the epoch's spells. False when memory runs out. */
bool overlap_note_collective(struct archive_epoch *epoch, struct archive_pattern *pattern,
                             const struct record_collective *record, uint64_t chapter);

/* The epochs are busy together for at most `shared_ns`. False when memory runs out. */
bool overlap_judge(struct archive_epoch *const *epochs, size_t count, int64_t shared_ns,
                   bool may_be_appended, enum overlap *overlap);
