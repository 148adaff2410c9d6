/*
 * The one error convention. A function that can fail takes a `struct error *` last, returns false
 * or NULL, and leaves one line there that names the place, what was found and what to do.
 * A function whose only failure is a lack of memory takes none. Libraries never print.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct error {
    char text[512];
};

void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts a place such as "jobs.yaml:14: " in front of what is there. */
void error_prepend(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Zeroed memory, to release with free(); or NULL and the error. */
void *error_allocate(size_t bytes, struct error *error);

/*
 * For `return error_set(error, "...")`. Macros, so that the compiler and the analyser see the
 * `false`.
 */
#define error_set(error, ...) (error_format(error, __VA_ARGS__), error_false())
#define error_wrap(error, ...) (error_prepend(error, __VA_ARGS__), error_false())
#define error_no_memory(error) error_set(error, "out of memory")

static inline bool error_false(void)
{
    return false;
}
