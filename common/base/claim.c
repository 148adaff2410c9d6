#include "common/base/claim.h"

#include "common/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than any command has flags for outputs. */
#define MAX_CLAIMS 8

/* A file under any of its names; or, where there is none yet, a name in a folder. */
struct place {
    bool is_known; /* false for a pipe or a device, which no writing replaces */
    dev_t device;
    ino_t inode;
    const char *name; /* "" for a file that exists */
};

struct claim {
    const char *flag;
    const char *path;
    const struct file_kind *kind;
    struct place place;
};

static struct claim claims[MAX_CLAIMS];
static size_t claim_count;

static struct place place_of_file(const struct stat *file)
{
    return (struct place){S_ISREG(file->st_mode), file->st_dev, file->st_ino, ""};
}

static struct place place_of_output(const char *path)
{
    const char *name = basename(path);
    struct stat file;

    if ((strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &file) : stat(path, &file)) == 0)
        return place_of_file(&file);
    if (stat(text_format("%.*s.", (int)(name - path), path).text, &file) != 0)
        return (struct place){0};
    return (struct place){true, file.st_dev, file.st_ino, name};
}

static const struct claim *claim_at(struct place place)
{
    for (const struct claim *claim = claims; place.is_known && claim < claims + claim_count;
         claim++) {
        if (claim->place.is_known && claim->place.device == place.device &&
            claim->place.inode == place.inode && strcmp(claim->place.name, place.name) == 0)
            return claim;
    }
    return NULL;
}

bool claim_file(const char *flag, const char *path, const struct file_kind *kind,
                struct error *error)
{
    if (!path)
        return true;
    if (path[0] == '\0')
        return error_set(error, "%s needs the name of a file", flag);

    const struct place place = place_of_output(path);
    const struct claim *earlier = claim_at(place);

    if (earlier)
        return error_set(error, "%s and %s would both write %s; they need a file each",
                         earlier->flag, flag, path);
    if (claim_count == MAX_CLAIMS)
        return error_set(error, "%s: more than %d outputs", flag, MAX_CLAIMS);
    claims[claim_count++] = (struct claim){flag, path, kind, place};
    return true;
}

bool claim_allows_reading(const char *path, struct error *error)
{
    struct stat file;
    const struct claim *claim =
        claim_count > 0 && stat(path, &file) == 0 ? claim_at(place_of_file(&file)) : NULL;

    return !claim || !claim->kind ||
           error_set(error, "%s would replace the input %s; name another file", claim->flag, path);
}

static bool check_content(const struct claim *claim, struct error *error)
{
    FILE *file = fopen(claim->path, "re");

    if (!file)
        return error_set(error, "%s would replace %s, which cannot be read: %s", claim->flag,
                         claim->path, strerror(errno));

    const bool is_ours = claim->kind->recognises(file);

    fclose(file);
    return is_ours ||
           error_set(error,
                     "%s would replace %s, which is not %s that Tactus wrote; name another file",
                     claim->flag, claim->path, claim->kind->name);
}

static bool check_replaceable(const struct claim *claim, struct error *error)
{
    struct stat file;

    if (lstat(claim->path, &file) != 0)
        return true;
    /* A rename would pass over a file's permissions, and over a link that leads nowhere. */
    if (stat(claim->path, &file) != 0 || access(claim->path, W_OK) != 0)
        return error_set(error, "%s: cannot write: %s", claim->path, strerror(errno));
    if (S_ISREG(file.st_mode))
        return file.st_size == 0 || check_content(claim, error);
    return S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode) ||
           error_set(error, "%s: cannot write: it is %s", claim->path,
                     S_ISDIR(file.st_mode) ? "a folder" : "a disk or a socket");
}

bool claim_allows_writing(const char *path, struct error *error)
{
    for (const struct claim *claim = claims; claim < claims + claim_count; claim++) {
        if (strcmp(claim->path, path) == 0)
            return !claim->kind || strcmp(path, "-") == 0 || check_replaceable(claim, error);
    }
    return error_set(error, "%s: no flag has claimed this output", path);
}

bool file_continues_with(FILE *file, const char *text)
{
    const long start = ftell(file);

    while (*text && getc(file) == (unsigned char)*text)
        text++;
    if (*text)
        fseek(file, start, SEEK_SET);
    return *text == '\0';
}
