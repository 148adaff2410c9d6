/* How long each round of a step took. All zero is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct timings {
    int64_t *each_ns;
    size_t count;
    size_t capacity;
    int64_t total_ns;
};

/* Adds the time from then until now. */
void timings_add(struct timings *timings, int64_t start_ns);

/* Prints JSON members whose names start with the prefix, each after a comma, and empties it. */
void timings_print(struct timings *timings, const char *prefix);
