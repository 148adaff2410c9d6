#include "analysis/recording/catalog.h"

#include "analysis/recording/frames.h"
#include "analysis/recording/labels.h"
#include "common/base/compare.h"
#include "common/base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

/* About what gzip makes of a recording. */
#define COMPRESSION_RATIO 4

/* Returns whether to go on to the next record. */
typedef bool record_visitor(void *context, const struct record *record);

static bool visit_frames(struct frames *frames, record_visitor *visit, void *context,
                         struct budget *budget, struct error *error)
{
    struct record record;

    for (bool is_found; frames_next(frames, &record, &is_found, error);) {
        if (!is_found || !visit(context, &record))
            return true;
        if (!budget_step(budget, 0, error))
            return false;
    }
    return false;
}

static bool visit_file(const char *path, const char *only_with, record_visitor *visit,
                       void *context, struct budget *budget, struct error *error)
{
    struct source source;

    if (!budget_check(budget, error) || !source_open(&source, path, error))
        return false;

    struct frames frames = {.source = &source,
                            .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE),
                            .only_with = only_with};
    const bool is_read =
        (frames.zone || error_no_memory(error)) &&
        (!frames_recognise(&source) || visit_frames(&frames, visit, context, budget, error));

    msgpack_zone_free(frames.zone);
    source_close(&source);
    return is_read;
}

struct beginning {
    int64_t zero_ns;  /* the time of day from which records count, by the clock's latest setting */
    int64_t first_ns; /* 0 until there is an event */
};

static bool find_beginning(void *context, const struct record *record)
{
    struct beginning *beginning = context;
    int64_t time_ns = 0;

    switch (record->type) {
    case RECORD_START:
        beginning->zero_ns = record->as.start.unix_ns;
        return true;
    case RECORD_CLOCK:
        if (record->as.clock.unix_ns != 0)
            beginning->zero_ns = record->as.clock.unix_ns - record->as.clock.time_ns;
        return true;
    case RECORD_COLLECTIVE:
        time_ns = record->as.collective.done_ns;
        break;
    case RECORD_LINK:
        time_ns = record->as.link.to_ns;
        break;
    case RECORD_TRANSFER:
        time_ns = record->as.transfer.to_ns;
        break;
    case RECORD_HEALTH:
        time_ns = record->as.health.time_ns;
        break;
    default:
        return true;
    }
    beginning->first_ns = clock_later(beginning->zero_ns + time_ns, 1);
    return false;
}

/* Another user could write records that say anything of any job. */
static bool is_ours(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

static bool add_file(struct catalog *catalog, const char *path, struct budget *budget,
                     struct error *error)
{
    const char *suffix = strrchr(path, '.');
    struct beginning beginning = {0};
    struct stat status;

    if (lstat(path, &status) != 0 || !is_ours(&status) || stat(path, &status) != 0 ||
        !is_ours(&status) || !S_ISREG(status.st_mode))
        return true;
    if (!visit_file(path, NULL, find_beginning, &beginning, budget, error))
        return !budget || !budget->is_spent;
    if (beginning.first_ns == 0)
        return true;

    const uint64_t ratio = suffix && strcmp(suffix, ".gz") == 0 ? COMPRESSION_RATIO : 1;
    const struct catalog_file file = {strdup(path), status.st_ino, (uint64_t)status.st_size * ratio,
                                      beginning.first_ns};

    if (file.path && ARRAY_APPEND(catalog->files, catalog->capacity, catalog->count, file))
        return true;
    free(file.path);
    return error_no_memory(error);
}

/* NAME.7 is the scheduler's, NAME-20260302 is logrotate's, and either may be compressed. */
static bool is_rotated(const char *entry, const char *name)
{
    const size_t length = strlen(name);

    return strncmp(entry, name, length) == 0 && (entry[length] == '.' || entry[length] == '-') &&
           isdigit((unsigned char)entry[length + 1]);
}

static int compare_beginnings(const void *a, const void *b)
{
    const struct catalog_file *left = a;
    const struct catalog_file *right = b;

    return left->first_ns != right->first_ns ? compare_signed(left->first_ns, right->first_ns)
                                             : strcmp(left->path, right->path);
}

bool catalog_read(struct catalog *catalog, const char *path, struct budget *budget,
                  struct error *error)
{
    const char *name = basename(path);
    const int folder_length = (int)(name - path);
    bool ok = add_file(catalog, path, budget, error);
    /* The folder may be one that cannot be listed. */
    DIR *folder = opendir(text_format("%.*s.", folder_length, path).text);

    for (const struct dirent *entry; ok && folder && (entry = readdir(folder));) {
        if (is_rotated(entry->d_name, name))
            ok = add_file(catalog, text_format("%.*s%s", folder_length, path, entry->d_name).text,
                          budget, error);
    }
    if (folder)
        closedir(folder);
    if (catalog->count > 0)
        qsort(catalog->files, catalog->count, sizeof *catalog->files, compare_beginnings);
    return ok;
}

void catalog_clear(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        free(catalog->files[i].path);
    free(catalog->files);
    *catalog = (struct catalog){0};
}

bool catalog_is_stale(const struct catalog *catalog)
{
    struct stat status;

    for (size_t i = 0; i < catalog->count; i++) {
        if (stat(catalog->files[i].path, &status) != 0 || status.st_ino != catalog->files[i].inode)
            return true;
    }
    return false;
}

struct archive_span catalog_span(const struct catalog *catalog, size_t place)
{
    return (struct archive_span){catalog->files[place].first_ns,
                                 place + 1 < catalog->count ? catalog->files[place + 1].first_ns
                                                            : NEVER_NS};
}

struct catalog_range catalog_choose(const struct catalog *catalog, struct archive_span span,
                                    uint64_t cheap_bytes)
{
    const struct catalog_file *files = catalog->files;
    size_t first = 0;

    while (first + 1 < catalog->count && files[first + 1].first_ns <= span.from_ns)
        first++;

    size_t end = first + 1;
    uint64_t bytes = files[first].bytes;

    while (end < catalog->count && files[end].first_ns < span.to_ns)
        bytes += files[end++].bytes;
    for (size_t count = 0; count != end - first;) {
        count = end - first;
        if (first > 0 && bytes + files[first - 1].bytes <= cheap_bytes)
            bytes += files[--first].bytes;
        if (end < catalog->count && bytes + files[end].bytes <= cheap_bytes)
            bytes += files[end++].bytes;
    }
    return (struct catalog_range){first, end - first};
}

struct wanted_job {
    const char *name;
    char slurm_name[NAME_BYTES]; /* or "" */
    const char *tenant;
    bool is_found;
};

static bool is_wanted(const struct wanted_job *wanted, const char *job, const char *tenant)
{
    return (strcmp(job, wanted->name) == 0 || strcmp(job, wanted->slurm_name) == 0) &&
           (!*wanted->tenant || strcmp(tenant, wanted->tenant) == 0);
}

static bool find_job(void *context, const struct record *record)
{
    struct wanted_job *wanted = context;

    if (record->type == RECORD_PATTERN)
        wanted->is_found = is_wanted(wanted, record->as.pattern.job, record->as.pattern.tenant);
    else if (record->type == RECORD_HEALTH)
        wanted->is_found = is_wanted(wanted, record->as.health.job, record->as.health.tenant);
    return !wanted->is_found;
}

bool catalog_find_job(const struct catalog_file *file, const char *job, const char *tenant,
                      struct budget *budget, bool *is_found, struct error *error)
{
    struct wanted_job wanted = {.name = job, .tenant = tenant};

    if (!labels_name_slurm_job(job, wanted.slurm_name))
        wanted.slurm_name[0] = '\0';

    const bool is_read = visit_file(file->path, job, find_job, &wanted, budget, error);

    *is_found = wanted.is_found;
    return is_read;
}
