#include "common/base/output.h"

#include "common/base/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t new_mode = DEFFILEMODE;

/* A new file's group may not be the input's, so it gets nothing either. */
void output_inherit_privacy(const char *input_path)
{
    struct stat input;

    if (stat(input_path, &input) == 0 && S_ISREG(input.st_mode) && !(input.st_mode & S_IROTH))
        new_mode = S_IRUSR | S_IWUSR;
}

static bool fail(struct output *output, struct error *error)
{
    error_format(error, "%s: cannot write: %s", output->path, strerror(errno));
    output_abandon(output);
    return false;
}

static FILE *open_beside_target(struct output *output, bool exists, mode_t mode)
{
    char *temporary;

    output->target = exists ? realpath(output->path, NULL) : strdup(output->path);
    if (!output->target || asprintf(&temporary, "%s.%d.part", output->target, getpid()) < 0)
        return NULL;
    output->temporary = temporary;
    unlink(output->temporary);

    const int fd = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

    if (fd >= 0 && !stream)
        close(fd);
    return stream;
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    struct stat earlier;
    const bool exists = stat(path, &earlier) == 0;

    *output = (struct output){.path = path};
    if (!claim_allows_writing(path, error))
        return false;
    if (strcmp(path, "-") == 0) {
        output->stream = stdout;
    } else if (exists && !S_ISREG(earlier.st_mode)) {
        output->stream = fopen(path, "we");
    } else {
        output->stream = open_beside_target(output, exists, new_mode);
        if (output->stream && exists)
            fchmod(fileno(output->stream), earlier.st_mode & ACCESSPERMS);
    }
    return output->stream || fail(output, error);
}

/* The file is created private, or another user could open it then and read it later. */
bool output_open_private(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.path = path};
    output->stream = open_beside_target(output, access(path, F_OK) == 0, S_IRUSR | S_IWUSR);
    /* A umask may have taken the owner's own rights. */
    if (output->stream)
        fchmod(fileno(output->stream), S_IRUSR | S_IWUSR);
    return output->stream || fail(output, error);
}

bool output_check(const char *path, struct error *error)
{
    struct output probe;
    struct stat earlier;

    if (!path)
        return true;
    /* The reader of a pipe would take the probe's end for that of the output. */
    if (stat(path, &earlier) == 0 && !S_ISREG(earlier.st_mode))
        return claim_allows_writing(path, error);
    if (!output_open(&probe, path, error))
        return false;
    output_abandon(&probe);
    return true;
}

bool output_commit(struct output *output, struct error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return fail(output, error);
    if (output->temporary &&
        (fsync(fileno(output->stream)) != 0 || rename(output->temporary, output->target) != 0))
        return fail(output, error);
    output_abandon(output);
    return true;
}

void output_abandon(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->target);
    *output = (struct output){.path = output->path};
}
