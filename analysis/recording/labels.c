#include "analysis/recording/labels.h"

#include "common/base/text.h"

#include <inttypes.h>

static bool claim(struct map *taken, struct archive_job *job)
{
    return map_put(taken, job->label, strlen(job->label), job);
}

static bool label_namesake(struct map *taken, struct archive_job *job, size_t index)
{
    const struct job_key *key = job->key;
    const struct archive_job *first = map_get(taken, key->name, strlen(key->name));
    char stem[NAME_BYTES];

    name_copy(stem, key->name);
    if (first->key != key)
        snprintf(stem, sizeof stem, "%.80s@%.20s", key->name, key->tenant);
    name_copy(job->label, stem);
    if (job->ordinal > 1)
        snprintf(job->label, sizeof job->label, "%.101s#%zu", stem, job->ordinal);
    name_make_printable(job->label);
    /* Somebody has chosen such a name, or two that are long begin alike. */
    for (size_t number = index + 1; map_get(taken, job->label, strlen(job->label)); number++) {
        snprintf(job->label, sizeof job->label, "%.101s#job%zu", stem, number);
        name_make_printable(job->label);
    }
    return claim(taken, job);
}

bool labels_assign(struct archive *archive)
{
    struct map taken = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < archive->job_count; i++) {
        struct archive_job *job = &archive->jobs[i];

        if (map_get(&taken, job->key->name, strlen(job->key->name)))
            continue;
        name_copy(job->label, job->key->name);
        ok = claim(&taken, job);
    }
    for (size_t i = 0; ok && i < archive->job_count; i++)
        ok = *archive->jobs[i].label || label_namesake(&taken, &archive->jobs[i], i);
    map_clear(&taken);
    return ok;
}

void labels_name_stretch(char name[NAME_BYTES], const char *label, struct label_stretch stretch)
{
    snprintf(name, NAME_BYTES, "%.101s#%" PRIu32 "s-%" PRIu32 "s", label, stretch.from_s,
             stretch.to_s);
    name_make_printable(name);
}

bool labels_parse_stretch(const char *text, struct label_stretch *stretch)
{
    const char *mark = strrchr(text, '#');
    char *end;

    if (!mark)
        return false;
    stretch->from_s = (uint32_t)strtoul(mark + 1, &end, 10);
    stretch->to_s = strncmp(end, "s-", 2) == 0 ? (uint32_t)strtoul(end + 2, NULL, 10) : 0;
    return stretch->from_s < stretch->to_s;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* NAME[@TENANT][#N], or the name of one of its transfers. */
static bool describes(const char *text, const struct archive_job *job)
{
    const char *rest = after(text, job->key->name);

    if (rest && *rest == '@')
        rest = after(rest + 1, job->key->tenant);
    return rest && (!*rest || strcmp(rest, text_format("#%zu", job->ordinal).text) == 0 ||
                    after(rest, "#transfer"));
}

enum label_match labels_match(const struct archive_job *job, const char *text)
{
    struct label_stretch stretch;
    char name[NAME_BYTES];

    if (strcmp(text, job->key->name) == 0)
        return LABEL_IS_NAME;
    if (strcmp(text, job->label) == 0)
        return LABEL_OF_RUN;
    if (!labels_parse_stretch(text, &stretch))
        return describes(text, job) ? LABEL_DESCRIBES : LABEL_NONE;
    labels_name_stretch(name, job->label, stretch);
    return strcmp(text, name) == 0 ? LABEL_OF_STRETCH : LABEL_NONE;
}

bool labels_name_slurm_job(const char *text, char name[NAME_BYTES])
{
    const char *rest = text + strspn(text, "0123456789");

    return rest > text && (!*rest || *rest == '#' || *rest == '@') &&
           snprintf(name, NAME_BYTES, "slurm-%s", text) < NAME_BYTES;
}
