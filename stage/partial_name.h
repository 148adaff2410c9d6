/* The file names of unfinished copies (partial.h), which no walk or list may treat as data. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define PARTIAL_PREFIX ".tactus-"
#define PARTIAL_HASH_DIGITS 16

static inline bool is_partial_name(const char *name)
{
    if (strncmp(name, PARTIAL_PREFIX, strlen(PARTIAL_PREFIX)) != 0)
        return false;
    name += strlen(PARTIAL_PREFIX);
    return strspn(name, "0123456789abcdef") == PARTIAL_HASH_DIGITS &&
           (strcmp(name + PARTIAL_HASH_DIGITS, ".part") == 0 ||
            strcmp(name + PARTIAL_HASH_DIGITS, ".note") == 0);
}
