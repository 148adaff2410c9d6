/* The header of a CSV of tiers: which column has the hosts, and which each tier of switches. */
#pragma once

#include "common/input/notes.h"
#include "common/input/source.h"

#define TIER_HEADER_MAX_TIERS 8

struct tier_column {
    size_t index;
    int height; /* 0 for the host, and more for each tier up */
    char name[32];
};

struct tier_header {
    size_t line;
    char separator;
    size_t cell_count;
    size_t tier_count;
    struct tier_column columns[1 + TIER_HEADER_MAX_TIERS]; /* the host's, then from the lowest */
    char ignored[128];                                     /* the names of the others */
};

/* Looks in the head of a file that has just been opened. */
bool tier_header_find(const struct source *source, struct tier_header *header);

/* Notes the columns that are ignored, and those whose order is assumed. */
void tier_header_note(const struct tier_header *header, const char *path, struct notes *notes);
