#include "common/base/error.h"

#include "common/base/name.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    name_make_printable(error->text);
}

void error_prepend(struct error *error, const char *format, ...)
{
    const struct error cause = *error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);

    const size_t used = strlen(error->text);
    const size_t room = sizeof error->text - used;

    snprintf(error->text + used, room, "%.*s", (int)room - 1, cause.text);
    name_make_printable(error->text);
}

void *error_allocate(size_t bytes, struct error *error)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        (void)error_no_memory(error);
    return memory;
}
