#include "scheduler/metrics/exposition.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

void exposition_begin(struct exposition *out, const char *family, const char *help)
{
    const char *suffix = strrchr(family, '_');
    const bool is_counter = suffix && strcmp(suffix, "_total") == 0;

    out->family = family;
    fprintf(out->stream, "# HELP tactus_%s %s\n# TYPE tactus_%s %s\n", family, help, family,
            is_counter ? "counter" : "gauge");
}

void exposition_sample(const struct exposition *out, const char *const *labels, double value)
{
    FILE *stream = out->stream;

    fprintf(stream, "tactus_%s", out->family);
    for (const char *const *label = labels; *label; label += 2) {
        fprintf(stream, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *letter = label[1]; *letter; letter++) {
            if (*letter == '"' || *letter == '\\')
                fputc('\\', stream);
            fputc(*letter, stream);
        }
        fputc('"', stream);
    }
    fprintf(stream, "%s %.15g\n", *labels ? "}" : "", value);
}

void exposition_single(struct exposition *out, const char *family, const char *help, double value)
{
    exposition_begin(out, family, help);
    if (!isnan(value))
        exposition_sample(out, (const char *const[]){NULL}, value);
}
