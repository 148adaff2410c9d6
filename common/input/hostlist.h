/*
 * Slurm's host lists: "gpu[001-016,020],rack[1-2]n[1-4]-ib,login". A range is as wide as its first
 * number, and of several brackets the last runs fastest.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/name.h"

#include <stddef.h>

/* A larger list is refused before any of it is visited. */
#define HOSTLIST_MAX_NAMES 2000000

/* Adds the number of its names to `count`, without expanding it. */
bool hostlist_count(const char *list, size_t *count, struct error *error);

/* Calls `visit` with each name in order, until one fails. The caller adds the place to an error. */
bool hostlist_for_each(const char *list,
                       bool (*visit)(void *context, const char *name, struct error *error),
                       void *context, struct error *error);

/* Makes a list of names, in their order, with ranges where they run on. A zeroed one is empty. */
struct hostlist {
    char *text;
    size_t length;
    size_t capacity;
    bool ran_out; /* of memory */
    /* The entry that is being extended. */
    char stem[NAME_BYTES];
    size_t bracket; /* its place in the text */
    size_t name_count;
    unsigned long long first;
    unsigned long long last;
    int width;
};

void hostlist_add(struct hostlist *list, const char *name);

/* Ends the list. Gives "", which no reader takes, if memory ran out. */
const char *hostlist_text(struct hostlist *list);

void hostlist_clear(struct hostlist *list);
