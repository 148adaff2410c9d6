#include "common/input/notes.h"

#include "common/base/array.h"
#include "common/base/name.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Nobody reads more. */
#define MAX_NOTES 200

void notes_add(struct notes *notes, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    name_make_printable(text);
    for (size_t i = 0; i < notes->count; i++) {
        if (strcmp(notes->lines[i], text) == 0)
            return;
    }
    if (notes->count < MAX_NOTES &&
        ARRAY_RESERVE(notes->lines, notes->capacity, notes->count + 1) &&
        (notes->lines[notes->count] = strdup(text)))
        notes->count++;
    else
        notes->dropped++;
}

void notes_write(const struct notes *notes, const char *prefix, FILE *stream)
{
    for (size_t i = 0; i < notes->count; i++)
        fprintf(stream, "%s%s\n", prefix, notes->lines[i]);
    if (notes->dropped > 0)
        fprintf(stream, "%sand %zu more such notes\n", prefix, notes->dropped);
}

void notes_clear(struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        free(notes->lines[i]);
    free(notes->lines);
    *notes = (struct notes){0};
}
