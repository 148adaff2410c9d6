/* The names under which `sim` lists the jobs of recordings, and by which `why` finds them. */
#pragma once

#include "analysis/recording/archive.h"

/*
 * Gives each job a label of its own. The first of a name has that name, another tenant's is
 * NAME@TENANT, and a later run ends in #2. False when memory runs out.
 */
bool labels_assign(struct archive *archive);

/* What follows a pause or a change of phase, in seconds into the recording as `why --at` counts
 * them. */
struct label_stretch {
    uint32_t from_s;
    uint32_t to_s;
};

void labels_name_stretch(char name[NAME_BYTES], const char *label, struct label_stretch stretch);

/* False where the text does not end as the name of a stretch does. */
bool labels_parse_stretch(const char *text, struct label_stretch *stretch);

/* How a text names a job. A later one takes precedence, so no label hides a job's real name. */
enum label_match {
    LABEL_NONE,
    LABEL_DESCRIBES,
    LABEL_OF_STRETCH,
    LABEL_OF_RUN,
    LABEL_IS_NAME
};

enum label_match labels_match(const struct archive_job *job, const char *text);

/* What the plugin calls the Slurm job whose number the text is, or begins a label with. */
bool labels_name_slurm_job(const char *text, char name[NAME_BYTES]);
