/*
 * The files that this process is going to write. A command claims each before it reads its inputs.
 * From then on source_open() refuses a claimed file under any name, and output_open() replaces it
 * only if it is empty or of the claimed kind. Make all claims before starting a thread.
 */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

struct file_kind {
    const char *name; /* such as "a report" */
    /* Whether this release or an earlier one wrote the file, which is open at its start. */
    bool (*recognises)(FILE *file);
};

/*
 * Fails if the file has been claimed already. `flag` and `path` must last as long as the process.
 * A NULL path claims nothing, and "-" is standard output. The kind is NULL where the writer reads
 * or continues what is there, and so checks that itself.
 */
bool claim_file(const char *flag, const char *path, const struct file_kind *kind,
                struct error *error);

/* Fails if an output would replace the file. */
bool claim_allows_reading(const char *path, struct error *error);

/* Fails if what is at the path now must not be replaced, or if nothing has claimed it. */
bool claim_allows_writing(const char *path, struct error *error);

/* For a kind's recognises(): moves past the text, if the file goes on with it. */
bool file_continues_with(FILE *file, const char *text);
