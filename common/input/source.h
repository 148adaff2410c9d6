/*
 * A user's file, read once from start to end, so that a pipe will do. It is unpacked if gzipped.
 * One with a byte-order mark is decoded to UTF-8, and any other is given as it is. One thread may
 * use a source.
 */
#pragma once

#include "common/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct source {
    const char *path;
    /* The buffered bytes, followed by a NUL. Just after source_open(), the head of the file. */
    char *bytes;
    size_t byte_count;
    uint64_t offset; /* of `bytes` in the unpacked file */
    size_t line;     /* the number of the line that source_line() gave last */

    struct gunzip *file;
    struct decoder *decoder; /* NULL without a byte-order mark */
    char *buffer;
    size_t capacity;
    bool at_end;
};

/*
 * The path must outlive the source. Fails on an empty file, and on one that an output has claimed;
 * there is then nothing to close, and source_close() does nothing.
 */
bool source_open(struct source *source, const char *path, struct error *error);
void source_close(struct source *source);

/* Buffers at least `count` bytes, or all that are left. */
bool source_want(struct source *source, size_t count, struct error *error);

/*
 * Where a gzipped file has been joined to a plain one at this point, drops the buffered bytes so
 * that they come again unpacked, and returns true.
 */
bool source_unpack_here(struct source *source);

/* Moves past buffered bytes. */
void source_skip(struct source *source, size_t count);

/*
 * Gives the next line without its LF or CRLF, and NULL at the end. The caller may change it, until
 * the next call. A NUL in the file becomes a space.
 */
bool source_line(struct source *source, char **line, struct error *error);

/*
 * The same for the next line that is neither blank nor a # comment, without blanks at its ends.
 * A CR inside a line is an error, since it could hide statements in a comment.
 */
bool source_next_statement(struct source *source, char **line, struct error *error);

/* Put the file and the current line in front of a new message, or of the one that is there. */
#define source_wrap(source, error) error_wrap(error, "%s:%zu: ", (source)->path, (source)->line)
#define source_fail(source, error, ...) \
    (error_format(error, __VA_ARGS__), source_wrap(source, error))

/* Lengthens the head, for a log whose recognisable lines come after a long start-up. */
bool source_look_further(struct source *source, struct error *error);

/* For recognising formats: whether a line of the head starts so, in any case, after any blanks. */
bool source_has_line(const struct source *source, const char *start);
bool source_has_text(const struct source *source, const char *text);

/* The first line of the head that is neither blank nor a # comment, and all that follows it. */
const char *source_first_line(const struct source *source);

bool path_is_folder(const char *path);

/* `name` as seen from the folder of the file at `path`. The caller frees it. */
char *path_beside(const char *path, const char *name);
