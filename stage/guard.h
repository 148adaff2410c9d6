/*
 * Keeps a run from changing its source or its list. A part of the destination belongs to the source
 * where the source holds it, through any mount, or where a link in the source leads to it or
 * through it.
 *
 * Finding the links takes a pass over the source, which is put off until something that exists in
 * the destination is about to change. A first copy never needs it.
 */
#pragma once

#include "stage/mounts.h"
#include "stage/origin.h"

#include <stdint.h>

/* A shuffled list returns to each folder for every file. A prime, as inodes come in strides. */
#define GUARD_REMEMBERED_FOLDERS 2039

struct file_id {
    uint64_t device;
    uint64_t inode;
};

struct guard {
    const struct origin *origin;
    const char *list; /* or NULL */
    struct mounts mounts;
    struct file_id outside[GUARD_REMEMBERED_FOLDERS]; /* folders that it does not cover */

    bool has_surveyed;
    bool is_out_of_memory;
    struct file_id *linked; /* the source's links, and what they lead to; sorted */
    size_t linked_count;
    size_t linked_capacity;
};

void guard_init(struct guard *guard, const struct origin *origin, const char *list);
void guard_release(struct guard *guard);

/* Whether the open folder lies in the source, so that nothing may be made in it. */
bool guard_covers(struct guard *guard, int folder_fd);

/* Fails where the entry may be neither replaced nor altered. `name` is "." for the folder. */
bool guard_check_entry(struct guard *guard, int folder_fd, const char *name, struct error *error);
