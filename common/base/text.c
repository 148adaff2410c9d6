#include "common/base/text.h"

#include <stdarg.h>
#include <stdio.h>

struct text text_format(const char *format, ...)
{
    struct text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}
