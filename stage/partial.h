/*
 * A copy that is not yet whole. It lies beside its final place as ".tactus-HASH.part", where HASH
 * is that of its final name and a slot, and is locked against other runs. The slot is 0 unless the
 * partials in those before it belong to runs that are stuck, or to other users.
 *
 * Beside a long one, ".tactus-HASH.note" says how much of it is on disk, and of which version of
 * the source. The next run trusts that only as far as the bytes match its digest.
 */
#pragma once

#include "stage/destination.h"

#include <stdint.h>

/* Files are read, written and hashed in blocks of this size. */
#define BLOCK_BYTES ((size_t)1 << 20)

/* A place in a file, at the end of a block, and the hash of all that comes before it. */
struct mark {
    uint64_t offset;
    uint64_t digest;
};

/* Of the block that starts at `offset`, in a file that ends at `end`. */
static inline size_t block_bytes(uint64_t offset, uint64_t end)
{
    return end - offset < BLOCK_BYTES ? end - offset : BLOCK_BYTES;
}

void mark_advance(struct mark *mark, const void *block, size_t bytes);

struct partial {
    struct folder *folder;
    const char *name;     /* the final one; the end of `path` */
    struct stat original; /* as it was when the copy began */
    bool is_proved;       /* so far, it holds what that version does for certain */
    struct permissions permissions;
    ino_t replaced_inode; /* that had the final name when the copy began, or 0 */
    unsigned slot;
    int fd;
    int note_fd;
    bool is_taken_over; /* from an earlier run, so it may have a note */
    bool is_named;
    struct error commit_fault; /* the committer's own, until it has had the last segment */
    char path[];               /* as visited */
};

/* Holds the folder. Nothing is made on disk until partial_claim(). */
struct partial *partial_create(struct folder *folder, const char *path, const struct stat *original,
                               const struct permissions *permissions, ino_t replaced_inode);

/* Removes it from the disk too, unless it has been named. */
void partial_destroy(struct partial *partial);

enum partial_claim {
    PARTIAL_CLAIMED,
    PARTIAL_BUSY, /* another copy of the file is under way, or was; try again */
    PARTIAL_FAILED,
};

/*
 * Opens and locks it, in its slot or a later one. Where the file system has no locks, one that
 * exists is busy until the caller `holds_no_other`.
 */
enum partial_claim partial_claim(struct partial *partial, bool holds_no_other, struct error *error);

/* Opens for reading what another run has in its slot; -1 where there is nothing. */
int partial_open_held(const struct partial *partial);

/* Removes what killed runs left of a file, in any slot. What a run holds stays. */
void partial_sweep(struct folder *folder, const char *path, const struct stat *original);

/* How far the bytes match an earlier run's note, and so where the copy can resume. */
struct mark partial_find_resumable(const struct partial *partial, void *block, bool *was_proved);

/* Cuts it back to `start`, and makes room for the rest. */
bool partial_prepare(struct partial *partial, struct mark start, struct error *error);

/* Reads it from `start` to `end`, and checks that it is what was written. */
bool partial_verify(const struct partial *partial, struct mark start, struct mark end, void *block,
                    struct error *error);

/* Lets the next run go on from here. Failing costs only that. */
void partial_note(struct partial *partial, struct mark mark);

/* Gives it its final name, in place of any file or link that has it. */
bool partial_name(struct partial *partial, const struct origin *origin, struct error *error);
