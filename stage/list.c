#include "stage/list.h"

#include "common/base/array.h"
#include "stage/partial_name.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reading {
    const struct origin *origin;
    char given[PATH_MAX]; /* the origin's path, tidied */
    char real[PATH_MAX];  /* the same, absolute and without links */
};

/* Drops empty and "." parts. A leading slash stays. */
static void tidy_path(char *path)
{
    char *const first = path + (*path == '/');
    char *end = first;

    for (const char *part = first; *part;) {
        const size_t length = strcspn(part, "/");

        if (length > 1 || (length == 1 && *part != '.')) {
            if (end != first)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
        part += length + (part[length] == '/');
    }
    *end = '\0';
}

/* The origin may have been named through a link, or from a working folder that is one. */
static char *below_origin(const struct reading *reading, char *path)
{
    char *rest = path_below(path, reading->real);
    struct stat status;

    if (!rest)
        rest = path_below(path, reading->given);
    for (char *slash = path; !rest && *path == '/' && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (stat(path, &status) == 0 && is_same_file(&status, &reading->origin->status))
            rest = slash + 1;
        *slash = '/';
    }
    return rest;
}

/* What is there but cannot be examined is for the visitor to report. */
static bool exists(const struct reading *reading, const char *path)
{
    struct stat status;

    return fstatat(reading->origin->fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG);
}

/* The likely reason why a path, which is not empty, names nothing. */
static const char *explain_absence(const char *path)
{
    static const struct {
        const char *pattern;
        const char *cause;
    } causes[] = {
        {"*\r*", "the line holds a carriage return; save the list with LF or CRLF line ends"},
        {"*\xef\xbb\xbf*",
         "the line holds a byte-order mark, as where lists were joined; remove it"},
        {"[\"']*", "quotes count as part of a path; remove them"},
        {"*\\\\*", "a backslash counts as part of a name; write / between folders, and no escapes"},
        {"*[\t,;]*",
         "the line seems to have columns; give one path on each line, and nothing else"},
        {"*[*?]*", "wildcards are not expanded; list each file, as `find` does"},
        {"[~$]*", "~ and variables are not expanded; write the path out"},
        {"*[! -~]*", "the list may spell the name in another encoding; save it as UTF-8"},
    };

    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (fnmatch(causes[i].pattern, path, 0) == 0)
            return causes[i].cause;
    }
    return "a line is one path, relative to the source or starting with it";
}

static const char *find_fault(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (*path == '/')
        return "it is not in the source";
    for (const char *part = path; part; part = strchr(part, '/')) {
        part += *part == '/';
        if (strncmp(part, "..", 2) == 0 && (part[2] == '/' || part[2] == '\0'))
            return "a path may not hold \"..\"";
    }
    return is_partial_name(slash ? slash + 1 : path) ? "it is an unfinished copy" : NULL;
}

/* Tidies the line, and gives its path relative to the origin if it can. */
static char *path_of(const struct reading *reading, char *line)
{
    tidy_path(line);

    char *rest = below_origin(reading, line);

    /* A relative origin may start with "..", and such a path exists, but not in the origin. */
    return rest && (find_fault(line) || !exists(reading, line)) ? rest : line;
}

static bool names_file(const struct reading *reading, const char *line)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", line);

    const char *path = path_of(reading, copy);

    return !find_fault(path) && exists(reading, path);
}

/* Drops a comment, and blanks at the ends, unless they are part of a file's name. */
static char *trim(const struct reading *reading, char *line)
{
    char *start = line + strspn(line, " \t");
    char *end = strchr(start, '\0');

    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if ((start == line && !*end && *start != '#') || names_file(reading, line))
        return line;
    *(*start == '#' ? start : end) = '\0';
    return start;
}

static void take_line(const struct reading *reading, const struct source *list, char *line,
                      const struct visitor *visitor)
{
    const char *path = path_of(reading, line);
    struct error reason;

    if (!*path)
        return;

    const char *fault = find_fault(path);

    if (!fault && exists(reading, path)) {
        visitor->visit(visitor->context, path);
        return;
    }
    error_format(
        &reason, "%s:%zu: %s%s", list->path, list->line,
        fault ? "" : "the source has no such file: ", fault ? fault : explain_absence(path));
    visitor->fault(visitor->context, path, reason.text);
}

/* As source_line(), for a list from `find -print0`. The bytes at hand always end with a NUL. */
static bool next_between_nuls(struct source *list, char **line, struct error *error)
{
    if (!source_want(list, PATH_MAX + 1, error))
        return false;

    const size_t length = strlen(list->bytes);

    list->line++;
    if (length > PATH_MAX)
        return source_fail(list, error, "this is too long for a path");
    *line = list->byte_count > 0 ? list->bytes : NULL;
    source_skip(list, length + (length < list->byte_count));
    return true;
}

bool list_can_be_read_twice(const char *path)
{
    struct stat status;

    /* One that is missing gets a better message when it is opened. */
    return stat(path, &status) != 0 || S_ISREG(status.st_mode);
}

bool list_read(struct source *list, const struct origin *origin, const struct visitor *visitor,
               struct error *error)
{
    const bool has_nuls = strlen(list->bytes) < list->byte_count;
    struct reading reading = {.origin = origin};
    char *line;

    if (!realpath(origin->path, reading.real))
        return error_set(error, "%s: cannot open: %s", origin->path, strerror(errno));
    snprintf(reading.given, sizeof reading.given, "%s", origin->path);
    tidy_path(reading.given);
    while (has_nuls ? next_between_nuls(list, &line, error) : source_line(list, &line, error)) {
        if (!line)
            return true;
        take_line(&reading, list, has_nuls ? line : trim(&reading, line), visitor);
    }
    return false;
}
