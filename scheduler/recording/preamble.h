/*
 * What a file must begin with for the records that come next to be understood: the start, the
 * fabric, the clock and the patterns in use. A zeroed one is empty. One thread may use it.
 */
#pragma once

#include "common/base/map.h"
#include "common/wire/record.h"
#include "scheduler/recording/record_file.h"

struct preamble {
    msgpack_sbuffer start; /* each of these holds frames */
    msgpack_sbuffer cables;
    msgpack_sbuffer clock;
    struct map patterns;         /* by number */
    struct map patterns_by_kind; /* the same, by the collectives that they describe */
};

/* Takes each record in turn, with its frame. False when memory runs out. */
bool preamble_take(struct preamble *preamble, const struct record *record, const char *frame,
                   int64_t now_ns);

/* Drops the patterns that the scheduler would describe again before it used them. */
void preamble_forget(struct preamble *preamble, int64_t now_ns);

/* Appends it to `out`, with the file's part of the start record. False when memory runs out. */
bool preamble_write(const struct preamble *preamble, const struct record_file *file,
                    msgpack_sbuffer *out);

void preamble_clear(struct preamble *preamble);
